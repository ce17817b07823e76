"""The state of an exact solve: its best plan, its best bound and its clock."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from partopt.problem.evaluator import Schedule, evaluate
from partopt.problem.gap import TOLERANCE, is_proven
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem

_ROUNDING = 1e-6  # Floating-point noise, and the tolerances of an LP solver.

Progress = Callable[[float, float], None]
"""Told the best latency and the best bound, in milliseconds, whenever one improves."""


class BoundError(RuntimeError):
    """A lower bound came out above the latency of a real plan: a bug in partopt."""


class Incumbent:
    """Solvers offer plans and prove bounds here, from any thread, until `done`."""

    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        deadline: float,
        seed: int = 0,
        threads: int = 1,
        progress: Progress | None = None,
        target_ms: float | None = None,
    ) -> None:
        self.problem = problem
        self.seed = seed
        self.threads = threads
        self.schedule: Schedule = evaluate(problem, plan)
        self.bound_ms = 0.0
        self.argument = "none"
        self.tolerant = True
        """Off until every heuristic has run, since one might gain the last 0.01%."""
        self.closed = False
        """The result has been taken, so a solver that is still running has nothing to add."""
        self.deadline = deadline
        """On `time.monotonic`."""
        self._progress = progress
        self._target_ms = target_ms
        self._stopped = False
        self._brakes: list[Callable[[], object]] = []
        self._lock = threading.RLock()

    @property
    def latency_ms(self) -> float:
        """The latency of the best plan."""
        return self.schedule.latency_ms

    @property
    def slack_ms(self) -> float:
        """How far a bound may fall short of the best plan and still prove it, with a margin."""
        return 0.98 * TOLERANCE * self.latency_ms

    @property
    def remaining_s(self) -> float:
        """The time left."""
        return max(0.0, self.deadline - time.monotonic())

    @property
    def done(self) -> bool:
        """Whether plan and bound settle the question, time is up, or the user has interrupted."""
        return self._stopped or not self.remaining_s or self._settled()

    def offer(self, plan: Plan) -> float:
        """Keep `plan` if it is the best so far, and return the evaluator's latency for it."""
        schedule = evaluate(self.problem, plan)
        with self._lock:
            if schedule.latency_ms < self.latency_ms:
                self.schedule = schedule
                self._changed()
        return schedule.latency_ms

    def prove(self, bound_ms: float, argument: str) -> None:
        """Record that no plan of the problem is faster than `bound_ms`, and why."""
        with self._lock:
            if bound_ms > self.bound_ms:
                self.bound_ms, self.argument = bound_ms, argument
                self._changed()

    def stop(self) -> None:
        """End the solve, and halt every solver that is running."""
        with self._lock:
            self._stopped = True
            for brake in self._brakes:
                brake()

    @contextlib.contextmanager
    def braking(self, brake: Callable[[], object]) -> Iterator[None]:
        """Have `stop` call `brake`, maybe more than once, for as long as this block runs."""
        with self._lock:
            self._brakes.append(brake)
        try:
            yield
        finally:
            with self._lock:
                self._brakes.remove(brake)

    def _changed(self) -> None:
        if self.bound_ms > self.latency_ms * (1 + _ROUNDING) + 1e-12:
            raise BoundError(
                f"the {self.argument} bound of {self.bound_ms} ms lies above a plan of"
                f" {self.latency_ms} ms. This is a bug in partopt; please report it."
            )
        self.bound_ms = min(self.bound_ms, self.latency_ms)
        if self._progress is not None and not self._stopped:
            self._progress(self.latency_ms, self.bound_ms)
        if self._settled():
            self.stop()

    def _settled(self) -> bool:
        target_ms = self._target_ms
        close = self.tolerant and is_proven(self.latency_ms, self.bound_ms)
        met = close or self.latency_ms <= self.bound_ms * (1 + 1e-12)
        return met or (
            target_ms is not None
            and (self.latency_ms <= target_ms or rules_out(self.bound_ms, target_ms))
        )


def rules_out(bound_ms: float, target_ms: float) -> bool:
    """Return whether a bound proves, beyond rounding, that no plan meets a target."""
    return bound_ms > target_ms * (1 + _ROUNDING)
