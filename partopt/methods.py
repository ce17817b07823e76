"""Running one method, heuristic or exact, on a problem."""

import importlib
import inspect
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from partopt.formulations.incumbent import Incumbent, Progress
from partopt.formulations.work_bound import work_bound
from partopt.heuristics import HEURISTICS, Heuristic, baseline_plans
from partopt.problem.errors import check_count, check_positive, unknown_name
from partopt.problem.evaluator import evaluate
from partopt.problem.plan import Partition, Plan
from partopt.problem.problem import Problem
from partopt.problem.result import Result

SOLVERS = ("auto", "cpsat", "milp")
"""Modules of `partopt.formulations`, each with a `solve(incumbent)`; imported when used."""
DEFAULT_TIME_LIMIT_S = 60.0
_GRACE_S = 0.25


def available_threads() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def solve(
    problem: Problem,
    method: str | Heuristic = "auto",
    *,
    time_limit_s: float = DEFAULT_TIME_LIMIT_S,
    seed: int = 0,
    threads: int | None = None,
    warm_starts: Iterable[Plan] = (),
    run_heuristics: bool = True,
    progress: Progress | None = None,
    target_ms: float | None = None,
) -> Result:
    """Run a solver or a heuristic by name, or your own function from a problem to a plan.

    A solver starts from the best of the heuristics' plans and `warm_starts`; turn
    `run_heuristics` off if those plans are among `warm_starts` already. At the time limit or on
    Ctrl-C it returns its best plan and a true bound. It also returns as soon as a plan meets
    `target_ms` or a bound rules that out.
    """
    check_positive("--time-limit", time_limit_s)
    check_count("--seed", seed, 0, 2**31 - 1)
    threads = available_threads() if threads is None else threads
    check_count("--threads", threads, 1, 1024)
    started = time.monotonic()
    if isinstance(method, str) and method in SOLVERS:
        whole = Partition(tuple(problem.graph.position), 0, "streamed")
        deadline = started + time_limit_s
        incumbent = Incumbent(problem, Plan((whole,)), deadline, seed, threads, progress, target_ms)
        incumbent.tolerant = False
        for plan in warm_starts:
            incumbent.offer(plan)
        interrupted = _supervise(incumbent, method, run_heuristics)
        runtime_s = time.monotonic() - started
        return Result(
            method,
            incumbent.schedule,
            runtime_s,
            incumbent.bound_ms,
            incumbent.argument,
            interrupted,
        )
    if not isinstance(method, str):
        name, plan = getattr(method, "__name__", "custom"), method(problem)
    elif method in HEURISTICS:
        heuristic: Callable[..., Plan] = HEURISTICS[method]
        seeded = "seed" in inspect.signature(heuristic).parameters
        name, plan = method, heuristic(problem, seed=seed) if seeded else heuristic(problem)
    else:
        raise unknown_name("method", method, [*HEURISTICS, *SOLVERS])
    runtime_s = time.monotonic() - started
    return Result(name, evaluate(problem, plan), runtime_s)


def _supervise(incumbent: Incumbent, solver: str, run_heuristics: bool) -> bool:
    """Run a solver on its own thread, so that the deadline and Ctrl-C are always heard.

    Return whether the user interrupted it.
    """
    pool = ThreadPoolExecutor(1)
    listening = threading.Event()  # Nothing is found before Ctrl-C would keep it.
    pool.submit(listening.wait, 1.0)
    running = pool.submit(_run_solver, incumbent, solver, run_heuristics)
    pool.shutdown(wait=False)
    interrupted = False
    try:
        listening.set()
        while not running.done() and not incumbent.done:
            wait([running], timeout=min(0.02, incumbent.remaining_s))
    except KeyboardInterrupt:
        interrupted = True
    for _ in range(5):  # A solver that was just starting may miss the first call.
        incumbent.stop()
        wait([running], timeout=_GRACE_S / 5)
    incumbent.closed = True
    if running.done():
        running.result()
    return interrupted


def _run_solver(incumbent: Incumbent, solver: str, run_heuristics: bool) -> None:
    """Time may run out at any step, so the quick ones come first."""
    problem = incumbent.problem
    incumbent.prove(work_bound(problem), "work")
    for plan in baseline_plans(problem) if run_heuristics else ():
        incumbent.offer(plan)
        if incumbent.done:
            return
    if solver != "auto":  # That one runs `search` itself, and goes on using it.
        if run_heuristics:
            from partopt.formulations.warm_start import warm_start  # Numba is slow to import.
            from partopt.relaxation.tables import Relaxation

            warm_start(incumbent, Relaxation.of(problem))
        incumbent.tolerant = True
    if not incumbent.done:
        importlib.import_module(f"partopt.formulations.{solver}").solve(incumbent)
