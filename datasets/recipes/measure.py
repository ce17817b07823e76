"""Measure the exported networks: python datasets/recipes/measure.py DIR [NAME...]

Rewrites each profile in datasets/models and its row in datasets/README.md. Exits with 1 if a
parameter count is 1% off its published figure, or the layers' times 15% off an unprofiled run.
"""

import argparse
import re
import sys
from pathlib import Path

from partopt.datasets.files import write_atomic
from partopt.datasets.networks.opening import open_network, scratch_folder
from partopt.datasets.networks.profiler import profile_onnx
from partopt.datasets.networks.timing import time_model
from partopt.datasets.networks.writing import write_model

DATASETS = Path(__file__).resolve().parents[1]
SLOWDOWN = 8.4
TIMING = {"warmup": 1, "repeats": 8, "threads": 1}
PUBLISHED = {
    "alexnet": 61_100_840,
    "mcnn": 133_705,
    "resnet10t": 5_400_000,
    "resnet50": 25_557_032,
    "vgg16": 138_357_544,
    "inception_v3": 23_800_000,
    "yolov5": 46_533_693,
    "bert_base": 110_000_000,
    "bert_large": 336_000_000,
    "albert_large": 17_683_968,
    "vit_large": 304_326_632,
}


def unprofiled_ms(model: Path) -> float:
    """Time the whole network with its constants folded, as they are for the profiler."""
    network = open_network(model)
    with scratch_folder() as folder:
        write_model(folder / model.name, network, network.nodes, network.outputs)
        return time_model(folder / model.name, network.inputs, **TIMING)


def measure(name: str, folder: Path) -> bool:
    """Rewrite one network's profile and figures, and return whether they pass both checks."""
    model = folder / f"{name}.onnx"
    graph = profile_onnx(model, DATASETS / "models" / f"{name}.csv", slowdown=SLOWDOWN, **TIMING)
    whole_ms = unprofiled_ms(model)
    layers_ms = sum(layer.work_ms for layer in graph.layers) / SLOWDOWN
    parameters = sum(int(layer.columns["parameters"]) for layer in graph.layers)
    count_off, time_off = parameters / PUBLISHED[name] - 1, layers_ms / whole_ms - 1
    row = (
        f"| `{name}` | {len(graph):,} | {parameters:,} | {PUBLISHED[name]:,} | {count_off:+.2%}"
        f" | {layers_ms:,.1f} | {whole_ms:,.1f} | {time_off:+.1%} |"
    )
    print(row, flush=True)
    readme = DATASETS / "README.md"
    text = re.sub(rf"(?m)^\| `{name}` \| [\d,]+ \|.*", row, readme.read_text(encoding="utf-8"))
    machine = graph.layers[0].columns["machine"]
    write_atomic(readme, re.sub(r"(?m)^Machine: .*", f"Machine: {machine}.", text))
    return abs(count_off) <= 0.01 and abs(time_off) <= 0.15


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(PUBLISHED))
    args = parser.parse_args()
    if failed := [name for name in args.names if not measure(name, args.folder)]:
        sys.exit(f"Out of tolerance; measure again on a quiet machine: {' '.join(failed)}")
