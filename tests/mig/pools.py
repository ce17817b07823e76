"""Small problems for the MIG tests."""

import random

from partopt.mig import Problem
from partopt.mig.problem.gpus import find_gpu
from partopt.mig.problem.latency import LatencyTable

A100, A30 = find_gpu("A100"), find_gpu("A30")


def pool(cells, gpu=A100, slo_ms=100, mix=None, **settings):
    """`cells` gives each model's {batch: ms} by compute slices."""
    names = {profile.slices: profile.name for profile in gpu.profiles}
    table = {m: {names[size]: curve for size, curve in by.items()} for m, by in cells.items()}
    return Problem(LatencyTable(gpu, table), tuple(cells), slo_ms, mix or {1: 1}, **settings)


def random_pool(seed, gpu, models, holes=0.2):
    """Irregular latencies with holes; only the whole GPU is sure to serve every batch."""
    draws = random.Random(seed)
    cells = {
        f"m{number}": {
            p.slices: {
                batch: draws.uniform(2, 6) * (1 + batch / p.slices)
                for batch in (1, 2, 8)
                if p is gpu.whole or draws.random() < 1 - holes
            }
            for p in gpu.profiles
        }
        for number in range(models)
    }
    mix = {batch: draws.uniform(0.1, 1) for batch in (1, 2, 8)}
    weights = {model: draws.uniform(1, 3) for model in cells}
    return pool(cells, gpu, 30, mix, ensemble=draws.randint(1, models), weights=weights)
