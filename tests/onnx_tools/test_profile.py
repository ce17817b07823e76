"""The profile of an ONNX file, and what the command refuses."""

import csv
import random

import numpy as np
import onnx
import pytest

from partopt import InputError, load
from partopt.datasets.networks import profiler
from partopt.datasets.networks.opening import open_network
from partopt.datasets.networks.profiler import profile_onnx
from tests.onnx_tools.building import build, residual


def rows_of(model, **settings):
    output = model.with_suffix(".csv")
    profile_onnx(model, output, repeats=1, **settings)
    with output.open(encoding="utf-8") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def column(rows, name, kind=str):
    return [kind(row[name]) for row in rows.values()]


def test_sizes_weights_and_edges(tmp_path, cli):
    """A batch of 2 has 2*4*8*8*4 = 2,048 bytes of input, and 3,072 bytes in six channels."""
    model = residual(tmp_path / "m.onnx")
    status, out, _ = cli("profile", model, "--shape", "batch=2", "-o", tmp_path / "m.csv")
    assert status == 0
    assert "ONNX Runtime" in out
    graph = load(tmp_path / "m.csv").graph
    assert [v.name for v in graph.layers] == ["c1", "relu", "c2", "add", "flat", "fc"]
    assert [v.kind for v in graph.layers] == ["conv", "other", "conv", "other", "other", "linear"]
    assert [v.weight_bytes / 4 for v in graph.layers] == [216 + 6, 0, 108, 0, 0, 1920 + 5]
    assert [t.size_bytes for t in graph.tensors] == [3072] * 5 + [40]
    assert [v.activation_bytes for v in graph.layers] == [5120, 6144, 6144, 9216, 6144, 3112]
    assert graph.predecessors[3].keys() == {1, 2}
    assert graph.layers[0].work_ms > 0


def test_file_and_direct_load_give_the_same_problem(tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "time_nodes", lambda n, *_: {v.name: 0.5 for v in n.nodes})
    model = residual(tmp_path / "m.onnx")
    profile_onnx(model, tmp_path / "m.csv", shape="batch=1", slowdown=8.4)
    direct = load(model, shape={"batch": 1}, slowdown=8.4)
    assert direct.graph.fingerprint == load(tmp_path / "m.csv").graph.fingerprint
    assert {layer.work_ms for layer in direct.graph.layers} == {4.2}


def test_constant_and_shape_subgraphs_are_no_layers(tmp_path):
    text = """(float[n,2,3] x) => (float[n,4] y) {
        r = Relu(x) s = Shape<end=1>(r) rest = Constant<value_ints=[-1]>()
        target = Concat<axis=0>(s, rest) [flat] f = Reshape(x, target)
        t = Transpose(w) [project] y = MatMul(f, t) unused = Neg(x)
    }"""
    rows = rows_of(build(tmp_path / "m.onnx", text, w=(4, 6)), shape="n=5")
    assert dict(zip(rows, column(rows, "type"), strict=True)) == {
        "flat": "Reshape",
        "project": "Linear",
    }
    assert column(rows, "output_bytes", int) == [120, 80]


def test_a_shape_that_depends_on_values_is_measured_and_not_folded(tmp_path):
    text = "(float[6] x) => (int64[2] y) { [find] i = NonZero(x) [size] y = Shape(i) }"
    np.savez(tmp_path / "in.npz", x=[0, 1.5, 0, 2, 3, 0])
    rows = rows_of(build(tmp_path / "m.onnx", text), inputs=tmp_path / "in.npz")
    assert column(rows, "output_bytes", int) == [3 * 8, 2 * 8]


def test_pooling_that_rounds_up_has_its_true_size(tmp_path):
    """The third window of each axis would start in the padding, so there are 2 by 2."""
    pool = "MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>"
    model = build(tmp_path / "m.onnx", f"(float[1,1,3,3] x) => (float[] y) {{ y = {pool}(x) }}")
    assert column(rows_of(model), "output_bytes", int) == [16]


def test_each_output_keeps_its_size(tmp_path):
    text = """(float[10] x) => (float[2] y, float[8] z) {
        [cut] a, b = Split(x, parts) [left] y, mask = Dropout(a) [right] z = Neg(b)
    }"""
    rows = rows_of(build(tmp_path / "m.onnx", text, parts=np.array([2, 8])))
    assert list(rows) == ["cut", "cut.out0", "cut.out1", "left", "right"]
    assert column(rows, "output_bytes", int) == [40, 8, 32, 8, 32]
    assert column(rows, "dependencies")[3:] == ["['cut.out0']", "['cut.out1']"]
    assert column(rows, "work_ms", float)[1:3] == [0, 0]


def test_shared_weights_weigh_on_each_layer_and_count_once(tmp_path):
    text = """(float[1,30] x) => (float[1,30] y) {
        t = Transpose(w) a = MatMul(x, t) v = Identity(w) u = Transpose(v) y = MatMul(a, u)
    }"""
    rows = rows_of(build(tmp_path / "m.onnx", text, w=(30, 30)))
    assert column(rows, "weight_bytes", int) == [3600, 3600]
    assert column(rows, "parameters", int) == [900, 0]


def test_only_layers_that_can_be_sharded_read_as_conv_or_linear(tmp_path):
    text = """(float[4,4] x) => (float[4] y) {
        q = QuantizeLinear(x, s) d = DequantizeLinear(q, s) g = Gemm(d, x) m = MatMul(g, x)
        f = com.microsoft.FusedGemm<activation="Relu">(m, x) y = MatMul(f, v)
    }"""
    graph = profile_onnx(build(tmp_path / "m.onnx", text, s=np.float32(0.1), v=(4,)))
    assert [layer.kind for layer in graph.layers] == ["other"] * 6
    assert [tensor.size_bytes for tensor in graph.tensors] == [16, 64, 64, 64, 64, 16]


def test_names_are_unique_and_survive_the_file(tmp_path):
    names = [
        "",
        "a",
        "a",
        "a_2",
        "a#0",
        " =1+1",
        'it\'s "x"; y,\nz',
        "卷积",
        "Relu_0",
        "1",
        "Total",
    ]
    body = " ".join(f"t{i + 1} = Relu(t{i})" for i in range(len(names)))
    path = build(tmp_path / "m.onnx", f"(float[2] t0) => (float[2] t{len(names)}) {{ {body} }}")
    model = onnx.load(path)
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    onnx.save(model, path)
    measured = profile_onnx(path, tmp_path / "m.csv")
    assert load(tmp_path / "m.csv").graph.fingerprint == measured.fingerprint
    assert list(measured.position)[:6] == ["Relu_0_2", "a", "a_3", "a_2", "a_0", "=1+1"]


def test_control_flow_is_one_layer_with_its_captured_tensors(tmp_path):
    text = """(float[1,4] x, bool flag) => (float[1,4] y) {
        [before] r = Relu(x)
        [choose] y = If(flag) <
            then_branch = a () => (float[1,4] p) { p = MatMul(r, w) },
            else_branch = b () => (float[1,4] q) <float[4] c = {1, 2, 3, 4}> { q = Add(r, c) }>
    }"""
    rows = rows_of(build(tmp_path / "m.onnx", text, w=(4, 4)))
    assert column(rows, "dependencies") == ["[]", "['before']"]
    assert column(rows, "weight_bytes", int) == [0, 64 + 16]


def test_functions_and_operators_without_a_kernel_are_timed(tmp_path):
    function = (
        '<domain: "local", opset_import: ["": 18]> Block (a) => (c) { b = Mish(a) c = Exp(b) }'
    )
    text = "(float[99,99] x) => (float[99,99] y) { y = local.Block(x) }"
    rows = rows_of(build(tmp_path / "m.onnx", text, functions=function))
    assert column(rows, "type") == ["Mish", "Exp"]
    assert min(column(rows, "work_ms", float)) > 0


TOKENS = """(int64[batch,seq] ids, int64[batch,seq] "mask:0") => (int64[batch,seq] y) {
    y = Mul(ids, "mask:0") }"""


@pytest.mark.parametrize(
    "shape",
    [
        ["batch=2", "seq=16"],
        "batch=2,seq=16",
        "batch = 2, seq = 16",
        "ids=2x16",
        "ids=2,16",
        "ids:2x16,mask:0:2x16",
        "mask:0=[2, 16]",
        "2x16",
        "(2, 16)",
        {"ids": (2, 16)},
    ],
)
def test_spellings_of_a_shape(tmp_path, shape):
    network = open_network(build(tmp_path / "m.onnx", TOKENS), shape)
    assert [value.shape for value in network.inputs.values()] == [(2, 16), (2, 16)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "fix it with --shape batch=N --shape seq=N"),
        (["--shape", "batch=1"], "[1, seq]; fix it with --shape seq=N"),
        (["--shape", "bacth=1"], "did you mean 'batch'?"),
        (["--shape", "ids=1x2x3"], "does not fit"),
        (["--shape", "ids=1x2", "--shape", "seq=3"], "does not fit"),
        (["--shape", "batch=0"], "positive sizes"),
        (["--shape", "batch=-1"], "positive sizes"),
        (["--shape", "batch=1.5"], "positive sizes"),
        (["--shape", "1000000x1000000"], "the limit"),
        (["--shape", "1x1", "--slowdown", "0"], "--slowdown must be"),
        (["--shape", "1x1", "--repeats", "0"], "--repeats must be"),
        (["--inputs", "absent.npz"], "cannot be read"),
        (["--inputs", __file__], "not an .npz file"),
    ],
)
def test_bad_options(tmp_path, cli, options, message):
    model = build(tmp_path / "m.onnx", TOKENS)
    status, _, error = cli("profile", model, "-o", tmp_path / "m.csv", *options)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not (tmp_path / "m.csv").exists()


@pytest.mark.parametrize("option", [{"shape": "batch=8"}, {"slowdown": 2}])
def test_measuring_options_are_refused_for_a_profile(option):
    with pytest.raises(InputError, match="already measured"):
        load("resnet50", **option)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = local.Mystery(x)", "Mystery"),
        ("y = Add(x, ghost)", "nothing makes the tensor 'ghost'"),
        ("a = Add(x, y) y = Relu(a)", "cycle"),
        ("y = Shape(x)", "nothing to run"),
    ],
)
def test_models_that_cannot_run(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        profile_onnx(build(tmp_path / "m.onnx", f"(float[2] x) => (float[2] y) {{ {body} }}"))


@pytest.mark.parametrize("content", [b"", b"name,work_ms\n", None])
def test_a_file_that_is_no_model(tmp_path, content):
    path = residual(tmp_path / "m.onnx")
    path.write_bytes(path.read_bytes()[:2000] if content is None else content)
    with pytest.raises(InputError, match="not an ONNX model"):
        profile_onnx(path)


def test_a_damaged_file_is_measured_or_refused(tmp_path):
    path = residual(tmp_path / "m.onnx")
    clean, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(clean)
        damaged[rng.randrange(-130, 330)] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            profile_onnx(path, shape="1x4x8x8", repeats=1, warmup=0)
        except InputError:
            refused += 1
    assert 0 < refused < 150


def test_external_weights(tmp_path, cli):
    path = residual(tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert sum(column(rows_of(path, shape="batch=1"), "parameters", int)) == 222 + 108 + 1925
    status, _, error = cli("profile", path, "--shape", "batch=1", "-o", tmp_path / "w.bin")
    assert (status, "is an input" in error) == (2, True)
    (tmp_path / "w.bin").write_bytes(b"short")
    with pytest.raises(InputError, match="weights cannot be read"):
        profile_onnx(path, shape="batch=1")
    (tmp_path / "w.bin").unlink()
    with pytest.raises(InputError, match=r"w\.bin, which is missing"):
        profile_onnx(path, shape="batch=1")
