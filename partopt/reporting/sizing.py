"""The least hardware that meets a deadline."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from partopt.datasets.results import FORMAT, result_data
from partopt.formulations.incumbent import Progress, rules_out
from partopt.methods import DEFAULT_TIME_LIMIT_S, SOLVERS, solve
from partopt.problem.errors import SMALLEST_RATE, check_number, check_positive, unknown_name
from partopt.problem.evaluator import evaluate
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting import resources
from partopt.reporting.resources import UNITS, Setup
from partopt.version import __version__

Status = Literal["least", "enough", "impossible", "undecided"]


@dataclass(frozen=True)
class Sizing:
    """How much of a resource a deadline needs, as far as plans and bounds show."""

    status: Status
    """`least`: `amount` is enough, and every smaller step is proven too small. `enough`: less
    may do. `impossible`: a bound rules out everything up to `most`. `undecided`: neither."""
    resource: str
    deadline_ms: float
    most: float
    amount: float | None
    too_small: float | None
    """The largest amount that is proven too small, as is every step below it."""
    result: Result | None
    """A plan that meets the deadline with `amount`; `result.schedule.problem` is that cluster."""
    servers: tuple[int, ...] | None
    """Which servers of the given cluster that plan's cluster has."""
    runtime_s: float
    interrupted: bool

    def record(self) -> dict[str, Any]:
        """Return the answer as it is stored: with a plan, a result file that `check` reads."""
        blank = {"format": FORMAT, "version": __version__, "latency_ms": None, "plan": None}
        plan = blank if self.result is None else result_data(self.result)
        own = {name: value for name, value in vars(self).items() if name != "result"}
        return plan | own | {"unit": UNITS[self.resource]}


def size(
    problem: Problem,
    deadline_ms: float,
    resource: str = "servers",
    *,
    most: float | None = None,
    solver: str = "auto",
    time_limit_s: float = DEFAULT_TIME_LIMIT_S,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Sizing:
    """Find the fewest of the problem's `servers`, or the least `bandwidth` or `epc`, up to `most`.

    The time limit covers the whole search. At it, or on Ctrl-C, the answer so far is returned.
    """
    check_number("--deadline", deadline_ms)
    check_positive("--time-limit", time_limit_s)
    if resource not in UNITS:
        raise unknown_name("resource", resource, UNITS)
    if solver not in SOLVERS:
        raise unknown_name("solver", solver, SOLVERS)
    if most is not None:
        check_number(
            f"the most {UNITS[resource]}", most, 1 if resource == "servers" else SMALLEST_RATE
        )
    started = time.monotonic()
    interrupted = False

    def attempt(posed: Problem, target_ms: float, seconds: float, plans: list[Plan]) -> Result:
        nonlocal interrupted
        result = solve(
            posed,
            solver,
            time_limit_s=seconds,
            seed=seed,
            threads=threads,
            warm_starts=plans,
            progress=progress,
            target_ms=target_ms,
        )
        interrupted = result.interrupted
        return result

    def remaining_s() -> float:
        return 0.0 if interrupted else started + time_limit_s - time.monotonic()

    steps = resources.amounts(problem, resource, most)
    search = _Search(problem, deadline_ms, resource, steps, attempt, remaining_s)
    try:
        with contextlib.suppress(_OutOfTimeError):
            search.run(time_limit_s / 8)
    except KeyboardInterrupt:
        interrupted = True
    return search.answer(time.monotonic() - started, interrupted)


class _OutOfTimeError(Exception):
    """The search must end with what it has."""


class _Search:
    """A bisection of the steps, repeated with longer solves while any leaves a step open.

    Every step up to `_low` is proven too small, and step `_high` has a plan.
    """

    def __init__(
        self,
        problem: Problem,
        deadline_ms: float,
        resource: str,
        steps: list[float],
        attempt: Callable[[Problem, float, float, list[Plan]], Result],
        remaining_s: Callable[[], float],
    ) -> None:
        self._problem, self._deadline_ms, self._resource = problem, deadline_ms, resource
        self._steps, self._attempt, self._remaining_s = steps, attempt, remaining_s
        # Overflowing can shorten a cold start, so there a smaller EPC may be faster.
        self._monotone = resource != "epc" or not problem.cold_start
        self._low, self._high = -1, len(steps)
        self._found: tuple[Result, Setup] | None = None
        self._refuted: set[int] = set()
        """Steps that are too small themselves, but say nothing of those below."""
        self._solves: dict[object, tuple[Result, float]] = {}
        self._seconds = 0.0
        self._timed_out = False

    def run(self, seconds: float) -> None:
        """Search until the answer is proven, or longer solves could not help."""
        self._seconds, self._timed_out = seconds, True
        while self._timed_out and self._low + 1 < self._high:
            self._timed_out = False
            self._seek_plans()
            self._seek_bounds()
            if not self._monotone and not self._timed_out:
                for step in range(self._low + 1, self._high):
                    if step < self._high:
                        self._probe(step)
            self._seconds *= 3

    def answer(self, runtime_s: float, interrupted: bool) -> Sizing:
        """Return what is known."""
        low, steps = self._low, self._steps
        while self._found is not None and low + 1 in self._refuted:
            low += 1
        status: Status
        if self._found is None:
            status = "impossible" if low + 1 == len(steps) else "undecided"
        else:
            status = "least" if low + 1 == self._high else "enough"
        return Sizing(
            status,
            self._resource,
            self._deadline_ms,
            most=steps[-1],
            amount=None if self._found is None else steps[self._high],
            too_small=None if low < 0 else steps[low],
            result=None if self._found is None else self._found[0],
            servers=None if self._found is None else self._found[1].servers,
            runtime_s=runtime_s,
            interrupted=interrupted,
        )

    def _seek_plans(self) -> None:
        """Bisect for the least step with a plan, passing over the steps left open."""
        failed, top = self._low, len(self._steps) - 1
        while failed + 1 < self._high:
            if self._found is not None:
                step = (failed + self._high) // 2
            else:  # Few servers are quick to solve for; of the rest, plenty is.
                step = min(max(2 * failed + 1, 0), top) if self._resource == "servers" else top
            self._probe(step)
            if step < self._high:
                failed = step

    def _seek_bounds(self) -> None:
        """Bisect for the largest step that a bound rules out, staying below the steps left open."""
        ceiling = self._high
        while self._low + 1 < ceiling:
            step = (self._low + ceiling) // 2
            self._probe(step)
            ceiling = min(self._high, ceiling if step <= self._low else step)

    def _probe(self, step: int) -> None:
        if self._resource == "servers":
            setups, complete = resources.server_choices(self._problem, step + 1)
        else:
            setups, complete = [self._setup(step)], True
        if not self._monotone:
            # A warm start bounds a cold one, less one enclave's creation, and is monotone.
            warm = replace(setups[0].problem, cold_start=False)
            target_ms = self._deadline_ms - warm.costs.enclave_start_ms
            if target_ms < 0 or _fails(self._solve((step, "warm"), warm, target_ms), target_ms):
                self._low = step
                return
        for setup in setups:
            result = self._solve((step, setup.servers), setup.problem, self._deadline_ms)
            if result.latency_ms <= self._deadline_ms:
                self._keep(step, setup, result)
                return
            complete = complete and _fails(result, self._deadline_ms)
        if complete and self._monotone:
            self._low = step
        elif complete:
            self._refuted.add(step)

    def _solve(self, key: object, problem: Problem, target_ms: float) -> Result:
        """Solve, unless that was done before and a longer solve is not due."""
        earlier, allowed_s = self._solves.get(key, (None, 0.0))
        if earlier is not None and allowed_s >= self._seconds:
            return earlier
        if (remaining_s := self._remaining_s()) < 1e-3:
            raise _OutOfTimeError
        plans = [] if earlier is None else [earlier.plan]
        if self._found is not None and self._resource != "servers":
            plans.append(self._found[0].plan)
        result = self._attempt(problem, target_ms, min(self._seconds, remaining_s), plans)
        settled = result.latency_ms <= target_ms or _fails(result, target_ms)
        timed_out = not settled and result.status != "optimal" and self._seconds < remaining_s
        self._timed_out |= timed_out
        self._solves[key] = result, self._seconds if timed_out else float("inf")
        return result

    def _keep(self, step: int, setup: Setup, result: Result) -> None:
        """Record a plan that meets the deadline, with the least hardware that it needs to."""
        self._high, self._found = step, (result, setup)
        if self._resource == "servers":
            smaller, plan = resources.without_idle_servers(self._problem, setup, result.plan)
            self._move(len(smaller.servers) - 1, smaller, plan, result)
            return
        failed = self._low
        while failed + 1 < self._high and self._remaining_s() > 0:
            step = (failed + self._high) // 2
            if not self._move(step, self._setup(step), result.plan, result):
                failed = step

    def _move(self, step: int, setup: Setup, plan: Plan, origin: Result) -> bool:
        """Adopt a smaller step if the plan meets the deadline there too."""
        schedule = evaluate(setup.problem, plan)
        if step >= self._high or schedule.latency_ms > self._deadline_ms:
            return False
        self._high, self._found = step, (Result(origin.method, schedule, origin.runtime_s), setup)
        return True

    def _setup(self, step: int) -> Setup:
        return resources.with_amount(self._problem, self._resource, self._steps[step])


def _fails(result: Result, target_ms: float) -> bool:
    return rules_out(result.lower_bound_ms or 0.0, target_ms)
