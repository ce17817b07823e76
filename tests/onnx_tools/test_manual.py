"""The tutorial and the ONNX page work as they are written."""

import importlib.util

import numpy as np
import pytest

from tests.manual import read, run_examples

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

STAND_IN = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[batch, 3, 224, 224] image) => (float[batch, 8] scores) {
    features = Conv(image, filters)
    active = Relu(features)
    pooled = GlobalAveragePool(active)
    scores = Flatten(pooled)
}
"""


@pytest.mark.filterwarnings("ignore")
def test_examples(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    text = read("docs/tutorial.md", "docs/onnx.md")
    if importlib.util.find_spec("torchvision") is None:  # Start at step 2, with a small network.
        text = text[text.index("## 2.") :]
        model = onnx.parser.parse_model(STAND_IN)
        filters = np.random.default_rng(0).standard_normal((8, 3, 3, 3), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(filters, "filters"))
        onnx.save(model, "resnet18.onnx")
    printed, names = run_examples(text, cli)
    assert "Verified" in printed
    assert names["manifest"]["verified"][0]["error"] < 1e-4
