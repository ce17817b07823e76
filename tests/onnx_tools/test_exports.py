"""Profile, plan, split and verify, on networks that other tools wrote."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from partopt.datasets.networks.profiler import profile_onnx
from partopt.datasets.networks.splitter import split_onnx
from tests.onnx_tools.building import random_plan, residual

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def round_trip(model, folder, shape=None):
    graph = profile_onnx(model, shape=shape, warmup=0, repeats=1)
    manifest = split_onnx(model, random_plan(graph, 0, 3), folder / "out", shape=shape, verify=True)
    assert len(manifest["servers"]) > 1
    assert manifest["verified"][0]["error"] < 1e-4
    return graph, manifest


@pytest.mark.skipif(not LIGHT.is_dir(), reason="this onnx wheel holds no test networks")
@pytest.mark.parametrize(("name", "splittable"), [("squeezenet", 26), ("shufflenet", 50)])
def test_networks_of_the_onnx_wheel(tmp_path, name, splittable):
    _, manifest = round_trip(LIGHT / f"light_{name}.onnx", tmp_path)
    assert len(manifest["splits"]) == splittable


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = [{"x": np.random.default_rng(0).standard_normal((8, 4, 8, 8), np.float32)}]

    def get_next(self):
        return self.batches.pop() if self.batches else None


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantised_models_keep_their_small_weights(tmp_path, form):
    source, model = residual(tmp_path / "float.onnx"), tmp_path / "m.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(source, model, weight_type=quantization.QuantType.QUInt8)
    else:
        style = quantization.QuantFormat[form]
        quantization.quantize_static(source, model, Calibration(), style, per_channel=True)
    graph, manifest = round_trip(model, tmp_path, "batch=1")
    assert len(manifest["splits"]) == 3
    assert sum(layer.weight_bytes for layer in graph.layers) < 1.2 * (222 + 108 + 1925)


@pytest.mark.filterwarnings("ignore")
def test_a_transformer_from_pytorch(tmp_path):
    """Each of two blocks has four linear layers: QKV, its projection and two feed-forward."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    block = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    network = torch.nn.Sequential(torch.nn.Embedding(50, 32), torch.nn.TransformerEncoder(block, 2))
    model, axes = tmp_path / "m.onnx", {"ids": {0: "batch"}}
    example = (torch.zeros(1, 7, dtype=torch.long),)
    torch.onnx.export(
        network.eval(), example, model, input_names=["ids"], dynamic_axes=axes, dynamo=False
    )
    graph, manifest = round_trip(model, tmp_path, "batch=2")
    assert len(manifest["splits"]) == 8
    assert not {"Shape", "Constant"} & {layer.type for layer in graph.layers}
