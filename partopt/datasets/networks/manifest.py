"""The folder of a split: the pieces, and the manifest that says how to run them."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from partopt.datasets.files import PathLike, blaming, check_output
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.pieces import Piece
from partopt.datasets.networks.protos import reads, value_bytes
from partopt.datasets.results import check_format, read_json
from partopt.problem.errors import InputError
from partopt.problem.plan import Plan
from partopt.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"


def manifest_data(network: Network, plan: Plan, pieces: Sequence[Piece]) -> dict[str, Any]:
    """Return the manifest of these pieces."""
    partitions = []
    for index, (partition, piece) in enumerate(zip(plan.partitions, pieces, strict=True)):
        read = dict.fromkeys(name for node in piece.nodes for name in reads(node))
        given = [name for name in network.inputs if name in read or name in piece.outputs]
        partitions.append(
            {
                "file": f"partition-{index:0{len(str(len(pieces) - 1))}}.onnx",
                "order": index,
                "server": partition.server,
                "weights": partition.weights,
                "weight_bytes": sum(map(value_bytes, network.stored(read).values())),
                "layers": list(partition.layers),
                "inputs": given + [name for names in piece.receives.values() for name in names],
                "outputs": piece.outputs,
            }
        )
    servers: dict[int, list[int]] = {}
    for index, partition in enumerate(plan.partitions):
        servers.setdefault(partition.server, []).append(index)
    return {
        "format": FORMAT,
        "version": __version__,
        "model": network.files[0].name,
        "inputs": {
            name: {"dtype": value.dtype.name, "shape": list(value.shape)}
            for name, value in network.inputs.items()
        },
        "outputs": network.outputs,
        "splits": dict(plan.splits),
        "servers": [{"server": server, "order": servers[server]} for server in sorted(servers)],
        "partitions": partitions,
        "messages": [
            {
                "from": sender,
                "to": index,
                "tensors": names,
                "bytes": sum(network.sizes[name] for name in names),
                "remote": plan.partitions[sender].server != plan.partitions[index].server,
            }
            for index, piece in enumerate(pieces)
            for sender, names in sorted(piece.receives.items())
        ],
    }


@contextlib.contextmanager
def replacing_split(
    folder: Path, manifest: dict[str, Any], inputs: Iterable[PathLike | None]
) -> Iterator[Path]:
    """Yield a folder of drafts, which replace the split in `folder` only if all goes well.

    Other files in `folder` stay, and one that is in the way is refused.
    """
    created = not folder.exists()
    try:
        if not created and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder to write.")
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _earlier_files(folder)
        inputs = list(inputs)
        for name in sorted(earlier | _files(manifest)):
            if (folder / name).exists():
                check_output(folder / name, inputs)
                if name not in earlier:
                    raise _in_the_way(folder / name)
        with tempfile.TemporaryDirectory(prefix=".partopt-", dir=folder) as staging:
            yield Path(staging)
            # The manifest goes first and comes back last, so it never lists a mix of two splits.
            for name in sorted(earlier, key=lambda name: name != MANIFEST):
                (folder / name).unlink(missing_ok=True)
            for draft in sorted(Path(staging).iterdir(), key=lambda path: path.name == MANIFEST):
                draft.replace(folder / draft.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}.") from None
    finally:
        if created:
            with contextlib.suppress(OSError):
                folder.rmdir()  # Succeeds only if nothing was written.


def _files(manifest: dict[str, Any]) -> set[str]:
    names = [Path(partition["file"]).name for partition in manifest["partitions"]]
    return {MANIFEST, *names, *(f"{name}.data" for name in names)}


def _earlier_files(folder: Path) -> set[str]:
    path = folder / MANIFEST
    if not path.exists():
        return set()
    try:
        manifest = read_json(path)
        if isinstance(manifest, dict) and "messages" in manifest:
            with blaming(path):
                check_format(manifest, FORMAT)
        return _files(manifest)
    except (KeyError, TypeError):
        raise _in_the_way(path) from None


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is not part of an earlier split; move it, or choose another folder.")
