"""MIG planning and simulation: `python -m benchmarks.mig [TABLE.csv]`.

Uses the table's last ten models; with no table, the bundled estimate's six.
"""

import sys
import time

import numpy as np

from partopt.mig import Limits, Problem, poisson, read_latencies, simulate, solve
from partopt.mig.learning.policy import FEATURES, Policy
from partopt.reporting.markdown import table

QUERIES = 200_000


def main() -> None:
    latencies = read_latencies(*sys.argv[1:])
    problem = Problem(latencies, latencies.models[-10:], slo_ms=100)
    rows = []
    for gpus, limit_s in ((8, 10), (100, 60)):
        where = f"{len(problem.models)} models, {gpus} GPUs"
        for gap in (0.01, 0.0):
            exact = solve(problem, gpus=gpus, limits=Limits(limit_s, gap))
            proof = (exact.upper_bound_qps or np.inf) / exact.rate_qps - 1
            rows.append(
                [f"exact, --gap {gap:g}, {where}", f"within {proof:.2%} in {exact.runtime_s:.1f} s"]
            )
        garrison = solve(problem, "garrison", gpus=gpus)
        rows.append(
            [f"Algorithm 1, {where}", f"gap {garrison.gap(exact)} in {garrison.runtime_s:.3f} s"]
        )
        policy = Policy(problem.models, np.zeros((len(problem.models), len(FEATURES))))
        for name, load, selector in (
            ("SP", 0.9, None),
            ("SP", 1.1, None),
            ("a policy", 0.5, policy),
        ):
            rng = np.random.default_rng(0)
            workload = poisson(problem, load * exact.rate_qps, QUERIES, rng)
            began = time.process_time()
            run = simulate(problem, exact.plan, workload, rng, selector=selector)
            speed = run.requests / (time.process_time() - began)
            served = workload.arrival_ms[-1] / run.end_ms
            figures = f"{speed:,.0f} requests a CPU second; serves {served:.1%} of the rate"
            rows.append([f"simulate, {load:.0%} load, drawn by {name}, {where}", figures])
    print(table(["work", "measured"], rows, 2))


if __name__ == "__main__":
    main()
