"""The commands that plan and price take an ONNX file in place of a profile."""

import json
from pathlib import Path

import onnx
import pytest

from tests.onnx_tools.building import build

NETWORK = "(float[batch, 64] x) => (float[batch, 64] z) { y = MatMul(x, w) z = Relu(y) }"
SHAPE = ("--shape", "batch=64")


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build(tmp_path / "net.onnx", NETWORK, w=(64, 64))


def test_check_measures_with_the_shape_and_the_slowdown(cli):
    assert cli("solve", "net.onnx", *SHAPE, "--heuristic", "heft", "-o", "plan.json")[0] == 0
    plain, slowed = (
        json.loads(cli("check", "net.onnx", "plan.json", *SHAPE, "--json", "--slowdown", f)[1])
        for f in (1, 10**6)
    )
    assert slowed["breakdown_ms"]["compute"] > 100 * plain["breakdown_ms"]["compute"]


@pytest.mark.parametrize(
    "words",
    [
        "view -o page.html",
        "gap --heuristic occ --time-limit 1",
        "sweep fixed -o out --methods occ --models",
    ],
)
def test_the_shape_applies_to_the_networks_among_other_models(cli, words):
    assert cli(*words.split(), "net.onnx", "alexnet", *SHAPE)[0] == 0
    status, _, error = cli(*words.split(), "alexnet", *SHAPE)
    assert (status, "already measured" in error) == (2, True)


def test_external_weights_are_never_overwritten(cli):
    onnx.save(onnx.load("net.onnx"), "net.onnx", save_as_external_data=True, location="w.data")
    before = Path("w.data").read_bytes()
    status, _, error = cli("solve", "net.onnx", *SHAPE, "--heuristic", "occ", "-o", "w.data")
    assert (status, "is an input" in error, Path("w.data").read_bytes()) == (2, True, before)
