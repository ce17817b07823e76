"""The figures of the simulator behind the SGX profiles, where they can confirm ours."""

import csv

import pytest

from benchmarks.published import PROFILES
from partopt import evaluate, load
from partopt.heuristics.dina import dina
from partopt.heuristics.media import media
from partopt.heuristics.occ import occ


@pytest.mark.parametrize("model", PROFILES)
def test_fixed_comparison(shared, model):
    with (shared / "data" / "published" / "fixed_comparison.csv").open() as file:
        published = next(row for row in csv.DictReader(file) if row["Model"] == model)
    profile = shared / "data" / "sgx-profiles" / f"{PROFILES[model]}.csv"
    problem = load(profile, costs="no-swap", bandwidth_mbps=104.8576)  # 100 * 2^20 bits a second.
    checks = [("OCC", occ(problem), 0.005), ("MEDIA", media(problem), 0.02)]
    if model == "VGG-16":
        checks.append(("DINA", dina(problem, streamed=True), 0.005))
    for name, plan, tolerance in checks:
        latency_ms = evaluate(problem, plan).latency_ms
        assert latency_ms == pytest.approx(float(published[name]), rel=tolerance), name
