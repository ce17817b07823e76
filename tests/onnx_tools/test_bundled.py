"""The bundled models, which need no extra."""

import json
import re
import subprocess
import sys

import pytest

from partopt import load
from partopt.datasets.bundled import bundled_models, data_dir

WITHOUT_EXTRA = (
    "import sys; sys.modules.update(onnx=None, onnxruntime=None);"
    "from partopt.cli.main import main; sys.exit(main())"
)


def test_the_list_agrees_with_the_provenance_table(cli):
    readme = (data_dir() / "README.md").read_text(encoding="utf-8")
    models = json.loads(cli("models", "--json")[1])
    assert [model["name"] for model in models] == list(bundled_models())
    for model in models:
        cells = (
            re.search(rf"(?m)^\| `{model['name']}` \| (\d.*)", readme)[1]
            .replace(",", "")
            .split("|")
        )
        layers, parameters, published = map(int, cells[:3])
        assert (layers, parameters) == (model["layers"], model["parameters"])
        assert parameters == pytest.approx(published, rel=0.01)
        assert float(cells[4]) * model["slowdown"] == pytest.approx(model["work_ms"], abs=0.5)


def test_resnet50_is_whole():
    graph = load("resnet50").graph
    assert sum(layer.kind == "conv" for layer in graph.layers) == 53
    assert sum(len(sources) == 2 for sources in graph.predecessors) == 16


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("models", 0, "outside an enclave"),
        ("solve alexnet --heuristic occ", 0, "occ"),
        ("profile m.onnx -o m.csv", 2, "pip install 'partopt[onnx]'"),
        ("split m.onnx plan.json -o out", 2, "pip install 'partopt[onnx]'"),
        ("solve m.onnx", 2, "pip install 'partopt[onnx]'"),
    ],
)
def test_without_the_extra(tmp_path, words, status, text):
    command = [sys.executable, "-c", WITHOUT_EXTRA, *words.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == status
    assert text in done.stdout + done.stderr
