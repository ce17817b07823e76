"""Every way of splitting a layer gives the whole layer's output, on random weights."""

import numpy as np
import onnx
import pytest
from ml_dtypes import int4

from partopt.datasets.networks.profiler import profile_onnx
from partopt.datasets.networks.splitter import split_onnx
from tests.onnx_tools.building import assert_same_outputs, build, random_plan

RNG = np.random.default_rng(2)


def quantised(*shape):
    return RNG.integers(-60, 60, shape).astype(np.int8)


def scales(*shape):
    return RNG.uniform(0.001, 0.01, shape).astype(np.float32)


STEP = {"s": np.float32(0.05), "z": np.uint8(128)}
CASES = {
    "conv": ((1, 3, 6, 6), "y = Conv(x, w, b)", {"w": (7, 3, 3, 3), "b": (7,)}),
    "conv1d": ((2, 3, 9), "y = Conv<strides=[2]>(x, w)", {"w": (7, 3, 3)}),
    "grouped": ((1, 8, 5, 5), "y = Conv<group=4>(x, w, b)", {"w": (20, 2, 3, 3), "b": (20,)}),
    "depthwise": ((1, 7, 5, 5), "y = Conv<group=7>(x, w)", {"w": (7, 1, 3, 3)}),
    "transposed": ((1, 3, 4, 4), "y = ConvTranspose(x, w, b)", {"w": (3, 7, 2, 2), "b": (7,)}),
    "grouped transposed": (
        (1, 8, 4, 4),
        "y = ConvTranspose<group=4>(x, w, b)",
        {"w": (8, 5, 2, 2), "b": (20,)},
    ),
    "gemm": ((3, 40), "y = Gemm<alpha=2.0, beta=0.5>(x, w, b)", {"w": (40, 70), "b": (3, 70)}),
    "gemm transposed": (
        (4, 7),
        "y = Gemm<transA=1, transB=1>(x, w, b)",
        {"w": (7, 4), "b": (7, 1)},
    ),
    "gemm with a live bias": ((3, 7), "y = Gemm(x, w, x)", {"w": (7, 7)}),
    "fused conv": (
        (1, 6, 4, 4),
        'y = com.microsoft.FusedConv<activation="Relu", group=2>(x, w, b, x)',
        {"w": (6, 3, 1, 1), "b": (6,)},
    ),
    "fused gemm": (
        (3, 4),
        'y = com.microsoft.FusedGemm<activation="Relu">(x, w, b)',
        {"w": (4, 7), "b": (7,)},
    ),
    "matmul": ((2, 3, 4), "y = MatMul(x, w)", {"w": (4, 7)}),
    "batched matmul": ((2, 3, 4), "y = MatMul(x, w)", {"w": (2, 4, 7)}),
    "weights on the left": ((2, 4, 3), "y = MatMul(w, x)", {"w": (7, 4)}),
    "matrix times vector": ((4,), "y = MatMul(w, x)", {"w": (7, 4)}),
    "computed weights": ((3, 4), "t = Transpose(w) y = MatMul(x, t)", {"w": (7, 4)}),
    "fewer columns than shards": ((3, 4), "y = MatMul(x, w)", {"w": (4, 2)}),
    "dequantised per channel": (
        (1, 3, 5, 5),
        "d = DequantizeLinear<axis=0>(w, ws) y = Conv(x, d)",
        {"w": quantised(7, 3, 3, 3), "ws": scales(7)},
    ),
    "dequantised per row": (
        (3, 7),
        "d = DequantizeLinear<axis=0>(w, ws) y = MatMul(x, d)",
        {"w": quantised(7, 7), "ws": scales(7)},
    ),
    "four-bit blocks across the cut": (
        (3, 5),
        "d = DequantizeLinear<axis=1, block_size=4>(w, ws) y = MatMul(x, d)",
        {"w": (quantised(5, 12) // 8).astype(int4), "ws": scales(5, 3)},
    ),
    "four-bit blocks along the cut": (
        (3, 8),
        "d = DequantizeLinear<axis=0, block_size=4>(w, ws) y = MatMul(x, d)",
        {"w": (quantised(8, 7) // 8).astype(int4), "ws": scales(2, 7)},
    ),
    "integer matmul": (
        (3, 9),
        "q, s, z = DynamicQuantizeLinear(x) m = MatMulInteger(q, w, z, wz) y = Cast<to=1>(m)",
        {"w": quantised(9, 7), "wz": quantised(7)},
    ),
    "quantised conv": (
        (1, 4, 5, 5),
        "q = QuantizeLinear(x, s, z) c = QLinearConv<group=2>(q, s, z, w, ws, wz, s, z, b)"
        " y = DequantizeLinear(c, s, z)",
        STEP
        | {"w": quantised(10, 2, 3, 3), "ws": scales(10), "wz": np.zeros(10, np.int8)}
        | {"b": 50 * quantised(10).astype(np.int32)},
    ),
    "quantised matmul": (
        (3, 9),
        "q = QuantizeLinear(x, s, z) c = QLinearMatMul(q, s, z, w, ws, wz, s, z)"
        " y = DequantizeLinear(c, s, z)",
        STEP | {"w": quantised(9, 7), "ws": scales(7), "wz": quantised(7)},
    ),
    "fused quantised matmul": (
        (3, 9),
        "y = com.microsoft.DynamicQuantizeMatMul(x, w, ws, wz, b)",
        {"w": quantised(9, 7), "ws": scales(7), "wz": quantised(7), "b": (7,)},
    ),
}


def check_split(folder, case, degree, opset):
    shape, body, weights = CASES[case]
    text = f"(float[{','.join(map(str, shape))}] x) => (float[] y) {{ {body} }}"
    model = build(folder / "m.onnx", text, opset, **weights)
    plan = random_plan(profile_onnx(model, repeats=1), seed=degree, degree=degree)
    assert len(plan.splits) == 1
    split_onnx(model, plan, folder / "out", verify=True)
    assert_same_outputs(model, folder / "out", {"x": RNG.standard_normal(shape, np.float32)})


@pytest.mark.parametrize("degree", [2, 3, 5])
@pytest.mark.parametrize("case", CASES)
def test_shards_compute_the_layer(tmp_path, case, degree):
    check_split(tmp_path, case, degree, opset=21)


@pytest.mark.parametrize("case", ["grouped", "matmul", "fewer columns than shards"])
def test_old_operator_set(tmp_path, case):
    check_split(tmp_path, case, 3, opset=9)


def test_shards_divide_the_weights(tmp_path):
    """Seventy columns of 40 weights and 3 biases go 23, 23 and 24 to three shards."""
    check_split(tmp_path, "gemm", 3, opset=18)
    pieces = [onnx.load(path) for path in (tmp_path / "out").glob("*.onnx")]
    shapes = sorted(tuple(tensor.dims) for piece in pieces for tensor in piece.graph.initializer)
    assert shapes == [(3, 23), (3, 23), (3, 24), (40, 23), (40, 23), (40, 24)]
