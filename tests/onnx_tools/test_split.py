"""The pieces and manifest of a plan, and what the command refuses."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from partopt import InputError, Partition, Plan
from partopt.datasets.networks import sharding, writing
from partopt.datasets.networks.profiler import profile_onnx
from partopt.datasets.networks.splitter import split_onnx
from tests.onnx_tools.building import assert_same_outputs, build, random_plan, residual

BATCH = ("--shape", "batch=1")
IMAGE = {"x": np.random.default_rng(3).standard_normal((1, 4, 8, 8), np.float32)}
AWKWARD = """(float[n,6] x, bool flag)
=> (float[] y, int64[] size, float[] x, float[] w, float[] t) {
    a = MatMul(x, w) left, right = Split<axis=1, num_outputs=2>(a)
    g = com.microsoft.Gelu(left) h = MatMul(g, v)
    s = Shape(h) r = Reshape(a, s) positive = Relu(right) found = NonZero(positive)
    size = Shape(found) list = SplitToSequence<axis=1>(r) t = ConcatFromSequence<axis=0>(list)
    y = If(flag) <
        then_branch = one () => (float[] p) { p = MatMul(r, w) },
        else_branch = other () => (float[] q) { q = Add(h, x) }>
}"""


@pytest.fixture
def model(tmp_path):
    return residual(tmp_path / "m.onnx")


@pytest.fixture
def plan(tmp_path):
    partitions = [
        {"layers": ["c1", "relu", "c2#0"], "server": 0, "weights": "resident"},
        {"layers": ["c2#1"], "server": 1, "weights": "streamed"},
        {"layers": ["c2", "add", "flat", "fc"], "server": 0, "weights": "resident"},
    ]
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"plan": {"splits": {"c2": 2}, "partitions": partitions}}))
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_manifest(tmp_path, cli, model, plan):
    """Six channels of 8 by 8 floats are 1,536 bytes; a shard makes three of them."""
    status, out, _ = cli("split", model, plan, "-o", tmp_path / "out", "--verify", *BATCH)
    assert (status, "Verified" in out) == (0, True)
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert manifest["servers"] == [{"server": 0, "order": [0, 2]}, {"server": 1, "order": [1]}]
    assert [p["weights"] for p in manifest["partitions"]] == ["resident", "streamed", "resident"]
    assert [(m["from"], m["to"], m["bytes"], m["remote"]) for m in manifest["messages"]] == [
        (0, 1, 1536, True),
        (0, 2, 1536 + 768, False),
        (1, 2, 768, True),
    ]
    assert_same_outputs(model, tmp_path / "out", IMAGE)


@pytest.mark.parametrize("seed", range(20))
def test_any_valid_plan_runs_on_other_inputs(tmp_path, seed):
    model = build(tmp_path / "m.onnx", AWKWARD, w=(6, 6), v=(3, 6))
    plan = random_plan(profile_onnx(model, shape="n=5", repeats=1), seed, partitions=seed)
    split_onnx(model, plan, tmp_path / "out", shape="n=5", verify=True)
    x = np.random.default_rng(seed + 1).standard_normal((5, 6), np.float32)
    assert_same_outputs(model, tmp_path / "out", {"x": x, "flag": np.array(seed % 2 == 0)})


def test_verify_finds_a_misplaced_shard(tmp_path, cli, model, plan, monkeypatch):
    runs = sharding._runs
    monkeypatch.setattr(sharding, "_runs", lambda *run: list(runs(*run))[::-1])
    status, _, error = cli("split", model, plan, "-o", tmp_path / "out", "--verify", *BATCH)
    assert status == 1
    assert not (tmp_path / "out").exists()
    assert "output 'y' differs" in error


def test_weights_go_beside_a_piece_that_is_too_large(tmp_path, model, plan, monkeypatch):
    monkeypatch.setattr(writing, "MAX_EMBEDDED_BYTES", 5000)
    split_onnx(model, plan, tmp_path / "out", shape="batch=1")
    assert [path.name for path in (tmp_path / "out").glob("*.data")] == ["partition-2.onnx.data"]
    assert_same_outputs(model, tmp_path / "out", IMAGE)


def test_pieces_hold_external_weights_themselves(tmp_path, model, plan):
    onnx.save(onnx.load(model), model, save_as_external_data=True, size_threshold=0)
    split_onnx(model, plan, tmp_path / "out", shape="batch=1", verify=True)
    assert len(contents(tmp_path / "out")) == 4
    assert_same_outputs(model, tmp_path / "out", IMAGE)


def test_a_solved_plan_fits_only_its_own_model_and_shape(tmp_path, cli, model):
    plan, out = tmp_path / "solved.json", tmp_path / "out"
    assert cli("solve", model, *BATCH, "--heuristic", "heft", "-o", plan)[0] == 0
    wider = residual(tmp_path / "wider.onnx", w3=(9, 384), b3=(9,))
    other = build(tmp_path / "other.onnx", "(float[batch] x) => (float[batch] y) { y = Neg(x) }")
    for wrong, shape in ((wider, "batch=1"), (other, "batch=1"), (model, "batch=2")):
        status, _, error = cli("split", wrong, plan, "-o", out, "--shape", shape)
        assert (status, "made for another model" in error) == (2, True)
        assert not out.exists()
    assert cli("split", model, plan, "-o", out, "--verify", *BATCH)[0] == 0


def test_a_plan_out_of_order_is_refused(tmp_path, cli, model, plan):
    record = json.loads(plan.read_text())
    record["plan"]["partitions"].reverse()
    plan.write_text(json.dumps(record))
    status, _, error = cli("split", model, plan, "-o", tmp_path / "out", *BATCH)
    assert (status, "is listed before" in error) == (2, True)


def test_a_new_split_replaces_the_old_one_and_nothing_else(tmp_path, model, plan):
    split_onnx(model, plan, tmp_path, shape="batch=1")
    whole = Plan((Partition(("c1", "relu", "c2", "add", "flat", "fc"), 0),))
    split_onnx(model, whole, tmp_path, shape="batch=1")
    assert set(contents(tmp_path)) == {"m.onnx", "plan.json", "manifest.json", "partition-0.onnx"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("manifest.json", '{"name": "my app"}', "not part of an earlier split"),
        ("manifest.json", '{"format": 2, "messages": []}', "upgrade partopt"),
        ("partition-1.onnx", "mine", "not part of an earlier split"),
    ],
)
def test_a_file_in_the_way_is_kept(tmp_path, cli, model, plan, name, text, message):
    (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    status, _, error = cli("split", model, plan, "-o", tmp_path, *BATCH)
    assert (status, message in error) == (2, True)
    assert contents(tmp_path) == before


def test_the_model_is_never_overwritten(tmp_path, cli, model, plan):
    split_onnx(model, plan, tmp_path, shape="batch=1")
    model = model.replace(tmp_path / "partition-0.onnx")
    before = contents(tmp_path)
    status, _, error = cli("split", model, plan, "-o", tmp_path, *BATCH)
    assert (status, "is an input" in error) == (2, True)
    assert contents(tmp_path) == before


def test_a_network_that_draws_noise_is_not_verified(tmp_path):
    text = "(float[2] x) => (float[2] y) { n = RandomNormal<shape=[2]>() y = Add(x, n) }"
    model = build(tmp_path / "m.onnx", text)
    plan = random_plan(profile_onnx(model, repeats=1), 0)
    with pytest.raises(InputError, match="draws random numbers"):
        split_onnx(model, plan, tmp_path / "out", verify=True)


def test_weights_in_constant_nodes_and_sparse_tensors(tmp_path, model, plan):
    stored = onnx.load(model)
    weights = {tensor.name: tensor for tensor in stored.graph.initializer}
    stored.graph.node.append(helper.make_node("Constant", [], ["w3"], value=weights["w3"]))
    values = numpy_helper.from_array(np.float32([3, 4]), "b3")
    places = numpy_helper.from_array(np.int64([1, 4]))
    stored.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [5]))
    del stored.graph.initializer[-2:]
    onnx.save(stored, model)
    split_onnx(model, plan, tmp_path / "out", shape="batch=1")
    assert_same_outputs(model, tmp_path / "out", IMAGE)
