"""Damaged files give a short error or a usable result, and never a crash."""

import os
import random
from pathlib import Path

import pytest

from partopt import InputError, InvalidPlanError, evaluate, load, read_plan, solve

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = FIXTURES / "three-layers.csv"
ROUNDS = int(os.environ.get("PARTOPT_FUZZ_ROUNDS", "400"))
SCRAPS = [
    *"\"',;\t\n\r[]{}()<>=#:\\/*-+.e0 \0\ufeff\xa0²é卷",
    *("", "->", "nan", "inf", "null", "true", "1e999", "-1", "1,500", "9" * 5000, "[]", "{}", '""'),
    *("All", "\\u", "\\ud800", "subgraph", "node"),
]


def planned(**options):
    return solve(load(options.pop("model", MODEL), **options), "hpa").latency_ms


def checked(path):
    stored = read_plan(path)
    return evaluate(load(MODEL, **stored.settings), stored.plan).latency_ms


SAMPLES = {
    "m.csv": (MODEL.read_text(), lambda path: planned(model=path)),
    "semicolons.csv": (
        'name;work_ms;output_bytes;dependencies\na;1,500;1.024;\nb;2;3;"[""a""]"\nTotal;3,5;1.027;\n',
        lambda path: planned(model=path),
    ),
    "g.dot": (
        'digraph "g" {\nnode [Weight=1] a; "b" [Weight="2.5"]\n{a b} -> c [Weight=3] // x\n}',
        lambda path: planned(model=path),
    ),
    "cluster.toml": (
        'servers = [{name = "a", cpu = "i5-6500"}, {speed = 2, count = 2}]\nepc_mb = 64\n'
        '[[links]]\nbetween = ["a", 1]\nrtt_ms = 1\n',
        lambda path: planned(cluster=path),
    ),
    "costs.toml": (
        'preset = "sgx1"\nswitch = "never"\njump = 2\ngamma = 0.5\npaging_mb_per_ms = 1\n',
        lambda path: planned(costs=path),
    ),
    "plan.json": ((FIXTURES / "result-format-1.json").read_text(), checked),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(tmp_path, name):
    sample, use = SAMPLES[name]
    rng, path = random.Random(name), tmp_path / name
    refused = 0
    for _ in range(ROUNDS):
        text = sample
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text) + 1)
            text = text[:start] + rng.choice(SCRAPS) + text[start + rng.choice([0, 1, 1, 3, 9]) :]
        path.write_bytes(text.encode(rng.choice(["utf-8"] * 8 + ["utf-16", "gb18030"])))
        try:
            assert 0 <= use(path) < float("inf"), text
        except (InputError, InvalidPlanError) as error:
            assert len(str(error)) < 1000 + len(str(path)), text
            refused += 1
    assert 0 < refused < ROUNDS
