"""The inputs that a network is measured and verified on, and the option `--shape`."""

import re
import zipfile
from collections.abc import Mapping, Sequence

import numpy as np
from onnx import ValueInfoProto

from partopt.datasets.files import PathLike, blaming
from partopt.datasets.networks.protos import Array, dimensions, element_dtype, stored_bytes
from partopt.problem.errors import InputError, unknown_name

Shapes = str | Sequence[str] | Mapping[str, int | Sequence[int]]
"""Sizes of symbolic dimensions or shapes of inputs, by name or as `--shape` spells them."""

MAX_INPUT_BYTES = 2**31
_SIZES = r"\d+(?:\s*[x,\u00d7]\s*\d+)*"
_ENTRY = re.compile(rf"(?:(.+?)\s*[=:]\s*)??[\[(]?({_SIZES}),?[\])]?(?:[\s,;]+|$)", re.I)


def sample_inputs(
    declared: Sequence[ValueInfoProto], shape: Shapes | None, file: PathLike | None
) -> dict[str, Array]:
    """Return a value for each input: the one in `file`, or else a seeded random one."""
    for entry in declared:
        if not entry.type.tensor_type.elem_type:
            raise InputError(f"input {entry.name!r} is no tensor; export it with tensor inputs.")
    known = {entry.name: entry for entry in declared}
    values = {} if file is None else _read_values(file, known)
    given = _parse(shape or ()) | {name: list(value.shape) for name, value in values.items()}
    rng = np.random.default_rng(0)
    for name, sizes in _resolve(known, given).items():
        if name not in values:
            values[name] = _random(rng, known[name], sizes)
    return {name: values[name] for name in known}


def shape_text(sizes: Sequence[int | str]) -> str:
    """Return a shape as `--shape` takes it."""
    return "x".join(map(str, sizes))


def _parse(shape: Shapes) -> dict[str, list[int]]:
    """Return sizes by name. A shape without a name stands under the empty one."""
    if isinstance(shape, Mapping):
        shape = [f"{name}={shape_text(np.ravel(sizes).tolist())}" for name, sizes in shape.items()]
    given: dict[str, list[int]] = {}
    for text in map(str.strip, [shape] if isinstance(shape, str) else shape):
        start = 0
        while start < len(text):
            entry = _ENTRY.match(text, start)
            sizes = [int(size[:30]) for size in re.findall(r"\d+", entry[2])] if entry else [0]
            if entry is None or 0 in sizes:
                raise InputError(
                    f"--shape {text!r}: give positive sizes, as in batch=1 or image=1x3x224x224."
                )
            if given.setdefault(entry[1] or "", sizes) != sizes:
                raise InputError(f"--shape gives two sizes for {entry[1] or 'the inputs'!r}.")
            start = entry.end()
    return given


def _declared(entry: ValueInfoProto) -> list[int | str] | None:
    """Return an input's dimensions: sizes, symbols, or `?` for a nameless open one."""
    dims = dimensions(entry.type)
    if dims is None:
        return None
    symbols = (str(dim.dim_param) or "?" for dim in entry.type.tensor_type.shape.dim)
    return [symbol if size is None else size for size, symbol in zip(dims, symbols, strict=True)]


def _resolve(
    inputs: Mapping[str, ValueInfoProto], given: dict[str, list[int]]
) -> dict[str, list[int]]:
    declared = {name: _declared(entry) for name, entry in inputs.items()}
    symbols = {d for dims in declared.values() for d in dims or () if isinstance(d, str)} - {"?"}
    if "" in given:
        is_open = [n for n, d in declared.items() if d is None or str in set(map(type, d))]
        given = dict.fromkeys(is_open or declared, given.pop("")) | given
    bound: dict[int | str, int] = {}
    for name in given.keys() - declared.keys():
        if name not in symbols:
            choices = [*declared, *sorted(symbols)]
            raise InputError(f"--shape: {unknown_name('input or dimension', name, choices)}")
        if len(given[name]) > 1:
            raise InputError(f"--shape: {name!r} is one dimension; give it one size.")
        bound[name] = given[name][0]
    for name, dims in declared.items():
        if name in given and dims is not None:
            _bind(name, dims, given[name], bound)
    shapes = {}
    for name, dims in declared.items():
        filled = [bound.get(dim, dim) for dim in given.get(name, ["?"] if dims is None else dims)]
        shapes[name] = [size for size in filled if isinstance(size, int)]
        if len(shapes[name]) < len(filled):
            shown = "any shape" if dims is None else f"the shape [{', '.join(map(str, filled))}]"
            unset = [f"--shape {d}=N" for d in dict.fromkeys(filled) if isinstance(d, str)]
            whole = shape_text([size if isinstance(size, int) else "N" for size in filled])
            way = f"--shape {name}={whole}" if "?" in filled else " ".join(unset)
            raise InputError(f"input {name!r} has {shown}; fix it with {way}.")
    return shapes


def _bind(name: str, dims: list[int | str], sizes: list[int], bound: dict[int | str, int]) -> None:
    """Give the symbols of an input the sizes of its shape, if the two agree."""
    expected = [bound.get(dim, dim) for dim in dims]
    if len(dims) != len(sizes) or any(
        isinstance(dim, int) and dim != size for dim, size in zip(expected, sizes, strict=True)
    ):
        raise InputError(
            f"input {name!r} has the shape [{', '.join(map(str, expected))}], which {sizes}"
            " does not fit; correct --shape or --inputs."
        )
    bound.update(
        (d, n) for d, n in zip(dims, sizes, strict=True) if isinstance(d, str) and d != "?"
    )


def _read_values(file: PathLike, inputs: Mapping[str, ValueInfoProto]) -> dict[str, Array]:
    with blaming(f"--inputs {file}"):
        try:
            with np.load(file) as archive:
                values = dict(archive)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}.") from None
        except (ValueError, TypeError, EOFError, zipfile.BadZipFile):
            raise InputError(
                "not an .npz file; write it with numpy.savez(FILE, NAME=...)."
            ) from None
        for name, value in values.items():
            if name not in inputs:
                raise unknown_name("input", name, inputs)
            dtype = element_dtype(inputs[name].type)
            if not np.can_cast(value.dtype, dtype, "same_kind"):
                raise InputError(f"{name!r} holds {value.dtype}, but the model takes {dtype}.")
            values[name] = value.astype(dtype)
    return values


def _random(rng: np.random.Generator, entry: ValueInfoProto, shape: list[int]) -> Array:
    dtype = element_dtype(entry.type)
    if stored_bytes(dtype, shape) > MAX_INPUT_BYTES:
        raise InputError(f"input {entry.name!r} of shape {shape} is over 2 GB, which is the limit.")
    if dtype.kind == "O":
        raise InputError(f"input {entry.name!r} holds text; give a sample with --inputs FILE.npz.")
    if dtype.kind not in "iub":
        return np.asarray(rng.standard_normal(shape, np.float32), dtype)
    if len(shape) <= 1:  # Likely a length, a count or a flag, for which 0 would skip the work.
        return np.ones(shape, dtype)
    # Bytes are pixels. For token ids, segment ids and masks, only 0 and 1 are sure to be valid.
    values = rng.integers(128 if dtype.kind != "b" and dtype.itemsize == 1 else 2, size=shape)
    values.flat[0] = 1
    return values.astype(dtype)
