"""From an ONNX file to verified pieces: the time of each command, and the memory of splitting.

    python -m benchmarks.onnx_pipeline DIR [--heuristic NAME]

DIR holds `resnet50.onnx`, `vgg16.onnx` and `bert_base.onnx` from `datasets/recipes/export.py`.
The onnx wheel's test networks and `Xenova/all-MiniLM-L6-v2`, plain and quantised, join them; the
latter needs `pip install huggingface_hub`. Links are fast, so that plans use servers and splits.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from partopt.problem.graph import MB
from partopt.reporting.markdown import table

FAST_LINKS = ("--bandwidth", "100000", "--rtt", "0.01")
TOKENS = ("--shape", "batch_size=1,sequence_length=128")
HEADER = (
    *("network", "layers", "servers", "splits", "profile", "plan", "split and verify"),
    *("difference", "weights", "peak of split", "with --verify"),
)


def partopt(*words: object) -> tuple[float, float]:
    """Run a command, and return its wall time and its peak memory in MB."""
    command = [sys.executable, "-m", "partopt", *map(str, words)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def networks(exports: Path) -> Iterator[tuple[str, Path, tuple[str, ...]]]:
    """Yield each network's label, file and shape options."""
    from huggingface_hub import hf_hub_download

    for name in ("resnet50", "vgg16", "bert_base"):
        yield name, exports / f"{name}.onnx", ()
    for label, file in (("MiniLM", "model"), ("MiniLM, 8-bit", "model_quantized")):
        yield label, Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")), TOKENS
    # Importing onnx here would count towards the memory of every child process.
    wheel = importlib.util.find_spec("onnx")
    assert wheel and wheel.origin
    for path in sorted(Path(wheel.origin).parent.glob("backend/test/data/light/*.onnx")):
        yield path.stem, path, ()


def pipeline(model: Path, shape: tuple[str, ...], heuristic: str) -> list[str]:
    """Return the cells of one network's row."""
    with tempfile.TemporaryDirectory() as folder:
        profile, plan, out = (Path(folder, name) for name in ("m.csv", "plan.json", "out"))
        profile_s, _ = partopt("profile", model, *shape, "--slowdown", 8.4, "-o", profile)
        plan_s, _ = partopt("solve", profile, "--heuristic", heuristic, *FAST_LINKS, "-o", plan)
        _, split_mb = partopt("split", model, plan, *shape, "-o", out)
        verify_s, verify_mb = partopt("split", model, plan, *shape, "-o", out, "--verify")
        manifest = json.loads((out / "manifest.json").read_text())
        layers = json.loads(plan.read_text())["model"]["layers"]
    # The light networks' files only say how to fill their weights.
    written = sum(partition["weight_bytes"] for partition in manifest["partitions"])
    size_mb = (written if model.stem.startswith("light") else model.stat().st_size) / MB
    return [
        *(f"{count:,}" for count in (layers, len(manifest["servers"]), len(manifest["splits"]))),
        *(f"{seconds:.1f} s" for seconds in (profile_s, plan_s, verify_s)),
        f"{max(output['error'] for output in manifest['verified']):.0e}",
        *(f"{mb:,.0f} MB" for mb in (size_mb, split_mb, verify_mb)),
    ]


def main() -> None:
    """Print the table, and the time from ResNet-50's file to a plan."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path, metavar="DIR")
    parser.add_argument("--heuristic", default="search")
    args = parser.parse_args()
    rows = [
        [label, *pipeline(model, shape, args.heuristic)]
        for label, model, shape in networks(args.exports)
    ]
    print(table(HEADER, rows))
    print("\nPeaks include Python and its libraries, which the smallest networks show.\n")
    direct_s, _ = partopt("solve", args.exports / "resnet50.onnx", "--heuristic", args.heuristic)
    print(f"`partopt solve resnet50.onnx --heuristic {args.heuristic}` takes {direct_s:.1f} s.")


if __name__ == "__main__":
    main()
