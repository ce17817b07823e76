"""The instances at work: their queues, and their replacement by a new plan's."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.plan import Instance, Plan
from partopt.mig.problem.problem import Problem
from partopt.mig.simulation.routers import PLANNED, ROUTERS, Lane
from partopt.problem.errors import InputError, unknown_name


@dataclass(slots=True)
class Worker:
    """One instance, over its life."""

    gpu: int
    instance: Instance
    ready_ms: float
    free_ms: float
    retired_ms: float = math.inf
    busy_ms: float = 0.0
    requests: int = 0


class Fleet:
    def __init__(self, problem: Problem, plan: Plan, router: str, batches: Iterable[int]) -> None:
        if router not in ROUTERS:
            raise unknown_name("router", router, ROUTERS)
        self._route, self._planned = ROUTERS[router], router == PLANNED
        self._batches = list(batches)
        self.workers: list[Worker] = []
        self.deploy(problem, plan, 0.0, 0.0)

    def deploy(self, problem: Problem, plan: Plan, now_ms: float, outage_ms: float) -> None:
        """Switch plans. A stopped instance finishes its queue before its slices are reused."""
        self.problem, self.plan = problem, plan
        self._capacities = evaluate(problem, plan).capacities
        new = dict.fromkeys(plan)
        by_gpu = defaultdict(list)
        for worker in self.workers:
            by_gpu[worker.gpu].append(worker)
            if worker.retired_ms == math.inf and new.pop((worker.gpu, worker.instance), True):
                worker.retired_ms = max(now_ms, worker.free_ms)
        for gpu, instance in new:
            before = [w.retired_ms for w in by_gpu[gpu] if w.instance.mask & instance.mask]
            ready_ms = max([now_ms, *before]) + outage_ms
            self.workers.append(Worker(gpu, instance, ready_ms, ready_ms))
        self.refresh(now_ms)

    def refresh(self, now_ms: float) -> None:
        """Rebuild the lanes; due again at `changes_at_ms`, when the next instance comes up."""
        heaps: dict[tuple[str, int], list[tuple[float, int]]] = defaultdict(list)
        running, waiting = set(), [math.inf]
        for number, worker in enumerate(self.workers):
            if worker.retired_ms == math.inf:
                size = self.problem.gpu.profiles.index(worker.instance.profile)
                heapq.heappush(heaps[worker.instance.model, size], (worker.free_ms, number))
                if worker.ready_ms <= now_ms:
                    running.add((worker.instance.model, size))
                else:
                    waiting.append(worker.ready_ms)
        self.changes_at_ms = min(waiting)
        self._lanes: dict[str, dict[int, list[Lane]]] = {m: {} for m in self.problem.models}
        down = set()
        for model, by_batch in self._lanes.items():
            for batch in self._batches:
                lanes = self._able(model, batch, heaps)
                up = [size for size in lanes if (model, size) in running]
                planned = [size for size in up if (batch, size) in self._capacities[model].routes]
                sizes = planned if self._planned and planned else list(lanes)
                by_batch[batch] = [lanes[size] for size in sizes]
                if not up:
                    down.add(model)
        # A model sits out of the draw until it can serve; if none can, queries wait.
        self.live = tuple(m for m in self._lanes if m not in down) or self.problem.models

    def forecast(self, model: str, batch: int, now_ms: float) -> tuple[float, float]:
        """Return the wait and the service time that a request would get now."""
        lanes = self._lanes[model][batch]
        service_ms, heap = self._route(lanes, now_ms, now_ms + self.problem.slo_ms)
        return max(heap[0][0] - now_ms, 0.0), service_ms

    def serve(self, ensemble: Iterable[str], batch: int, now_ms: float) -> float:
        """Queue a request for each member, and return the time at which the vote is complete."""
        deadline_ms, done_ms = now_ms + self.problem.slo_ms, now_ms
        for model in ensemble:
            lanes = self._lanes[model][batch]
            service_ms, heap = self._route(lanes, now_ms, deadline_ms) if lanes[1:] else lanes[0]
            free_ms, number = heap[0]
            finish_ms = service_ms + (free_ms if free_ms > now_ms else now_ms)
            heapq.heapreplace(heap, (finish_ms, number))
            worker = self.workers[number]
            worker.free_ms = finish_ms
            worker.busy_ms += service_ms
            worker.requests += 1
            if finish_ms > done_ms:
                done_ms = finish_ms
        return done_ms

    def _able(
        self, model: str, batch: int, heaps: dict[tuple[str, int], list[tuple[float, int]]]
    ) -> dict[int, Lane]:
        lanes = {
            size: (curve[batch], heaps[model, size])
            for size, profile in enumerate(self.problem.gpu.profiles)
            if (model, size) in heaps
            and batch in (curve := self.problem.table.curve_ms(model, profile))
        }
        if not lanes:
            raise InputError(
                f"no instance of {model!r} in the plan can run batch {batch}; plan again with "
                "that batch in --mix."
            )
        return lanes
