"""Run a workload on a plan, and measure the outcome."""

from __future__ import annotations

from array import array
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem
from partopt.mig.problem.voting import Predictions
from partopt.mig.simulation.control import Control, Controller, Event
from partopt.mig.simulation.fleet import Fleet, Worker
from partopt.mig.simulation.routers import PLANNED
from partopt.mig.simulation.selection import Ensemble, FixedDraw, Selector
from partopt.mig.simulation.workload import Workload

NO_CONTROL = Control(monitor_s=None)


@dataclass(frozen=True, eq=False)
class Run:
    problem: Problem
    workload: Workload
    latency_ms: NDArray[np.float64]  # By query: from arrival to its last member's answer.
    draws: dict[Ensemble, list[int]]  # The queries, and the images, that each ensemble got.
    workers: list[Worker]
    events: list[Event]

    @property
    def models(self) -> list[str]:
        """Every model that was in the pool at some time."""
        return sorted({worker.instance.model for worker in self.workers})

    @property
    def late(self) -> NDArray[np.bool_]:
        return self.latency_ms > self.problem.slo_ms * (1 + 1e-9)

    @property
    def missed(self) -> float:
        return float(self.late.mean())

    @property
    def end_ms(self) -> float:
        return float((self.workload.arrival_ms + self.latency_ms).max())

    @property
    def requests(self) -> int:
        return sum(worker.requests for worker in self.workers)

    @property
    def entropy_bits(self) -> float:
        """The entropy of the ensembles drawn, as seen by someone who cannot see the queues."""
        shares = np.array([queries for queries, _ in self.draws.values()]) / len(self.latency_ms)
        return float(shares @ np.log2(1 / shares))

    def utilisation(self) -> dict[str, float]:
        """Return, for each model, the share of its slices' time in service that was busy."""
        end_ms = self.end_ms
        busy: dict[str, float] = defaultdict(float)
        held: dict[str, float] = defaultdict(float)
        for worker in self.workers:
            model, slices = worker.instance.model, worker.instance.profile.slices
            busy[model] += slices * worker.busy_ms
            held[model] += slices * max(min(worker.retired_ms, end_ms) - worker.ready_ms, 0)
        return {model: busy[model] / held[model] for model in sorted(held) if held[model]}

    def accuracy(self, predictions: Predictions) -> NDArray[np.float64]:
        """Return, by attack and held-out image, the chance of a right vote, late or not.

        Every ensemble drawn is scored on every image, so no sampling noise is added.
        """
        held_out = predictions.for_pool(self.models).held_out
        weights = {model: self.problem.vote(model) for model in self.models}
        votes = sum(n * held_out.vote(drawn, weights) for drawn, (_, n) in self.draws.items())
        return np.asarray(votes / self.workload.batches.sum())

    def summary(self, predictions: Predictions | None = None) -> dict[str, Any]:
        queries = len(self.latency_ms)
        percentiles = np.percentile(self.latency_ms, [50, 95, 99, 100]).tolist()
        accuracy = None
        if predictions is not None:
            clean, *attacked = self.accuracy(predictions).mean(1).tolist()
            mean = sum(attacked) / len(attacked)
            accuracy = {"clean": clean, "attacked": mean, "worst_attack": min(attacked)}
        return {
            "queries": len(self.workload.batches),
            "answered": queries,
            "requests": self.requests,
            "offered_qps": 1000 * queries / float(self.workload.arrival_ms[-1]),
            "served_qps": 1000 * queries / self.end_ms,
            "latency_ms": dict(zip(("p50", "p95", "p99", "max"), percentiles, strict=True)),
            "missed": self.missed,
            "utilisation": self.utilisation(),
            "ensemble_size": self.requests / queries,
            "entropy_bits": self.entropy_bits,
            "accuracy": accuracy,
            "events": [asdict(event) for event in self.events],
        }


def simulate(
    problem: Problem,
    plan: Plan,
    workload: Workload,
    rng: np.random.Generator,
    *,
    selector: Selector | None = None,
    router: str = PLANNED,
    control: Control = NO_CONTROL,
) -> Run:
    """Serve every query of the workload; by default ensembles are drawn by ``SP``."""
    select = selector or FixedDraw()
    fleet = Fleet(problem, plan, router, np.unique(workload.batches).tolist())
    controller = Controller(control, fleet, workload)
    due_ms = controller.due_ms
    latency_ms = array("d")
    draws: dict[Ensemble, list[int]] = defaultdict(lambda: [0, 0])
    for now_ms, batch in zip(workload.arrival_ms.tolist(), workload.batches.tolist(), strict=True):
        if now_ms >= due_ms:
            controller.act(now_ms, len(latency_ms))
            due_ms = controller.due_ms
        ensemble = select(fleet, batch, now_ms, rng)
        latency_ms.append(fleet.serve(ensemble, batch, now_ms) - now_ms)
        tally = draws[ensemble]
        tally[0] += 1
        tally[1] += batch
    merged: dict[Ensemble, list[int]] = {}
    for ensemble, (queries, images) in draws.items():
        tally = merged.setdefault(tuple(sorted(ensemble)), [0, 0])  # Rotation reorders the pool.
        tally[:] = tally[0] + queries, tally[1] + images
    return Run(problem, workload, np.array(latency_ms), merged, fleet.workers, controller.events)
