"""SAGA's schedulers on our problems.

SAGA's licence is non-commercial, so it is no dependency: `pip install anrg-saga` to compare.
It knows only work, speeds, bytes and bandwidths. Its makespan is our latency for a task graph
under `--costs no-swap --rtt 0`.
"""

import importlib.util
import itertools
import logging
import multiprocessing
import time
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from partopt import Problem

_START_LIMIT_S = 120.0


class PeerRun(NamedTuple):
    """What a SAGA scheduler returned, and the time of its `schedule` call alone."""

    makespan_ms: float | None
    """`None` if it ran out of time; it keeps no plan until it ends."""
    seconds: float


def installed() -> bool:
    """Return whether SAGA can be imported."""
    return importlib.util.find_spec("saga") is not None


def to_saga(problem: Problem) -> tuple[Any, Any]:
    """Return SAGA's network and task graph, with times in milliseconds."""
    from saga import Network, TaskGraph

    cluster, graph = problem.cluster, problem.graph
    nodes = [(f"s{index}", server.speed) for index, server in enumerate(cluster.servers)]
    links = [
        (f"s{a}", f"s{b}", 1 / cluster.between(a, b).transfer_ms(1))
        for a, b in itertools.combinations(range(len(cluster)), 2)
    ]
    # SAGA's own speed within a node is infinite, which its SMT scheduler cannot express.
    links += [(name, name, 1e18) for name, _ in nodes]
    tasks = [(f"t{index}", layer.work_ms) for index, layer in enumerate(graph.layers)]
    edges = [
        (f"t{producer}", f"t{consumer}", size_bytes)
        for producer, sizes in enumerate(graph.successors)
        for consumer, size_bytes in sizes.items()
    ]
    logging.disable(logging.WARNING)  # It warns when it adds a common source or sink.
    try:
        return Network.create(nodes, links), TaskGraph.create(tasks, edges)
    finally:
        logging.disable(logging.NOTSET)


def run_heft(problem: Problem) -> PeerRun:
    """Run SAGA's HEFT in this process; the time is CPU time."""
    from saga.schedulers.heft import HeftScheduler

    inputs = to_saga(problem)
    started = time.process_time()
    schedule = HeftScheduler().schedule(*inputs)
    return PeerRun(schedule.makespan, time.process_time() - started)


def run_smt(problem: Problem, time_limit_s: float) -> PeerRun:
    """Run SAGA's SMT scheduler on Z3 in a process that is killed at the wall-clock limit.

    It bisects to within 0.001 ms of the optimum. Imports and conversion are not counted.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_smt_worker, args=(problem, sender), daemon=True)
    worker.start()
    sender.close()
    try:
        if not receiver.poll(_START_LIMIT_S):
            raise RuntimeError("SAGA did not start.")
        receiver.recv()
        return receiver.recv() if receiver.poll(time_limit_s) else PeerRun(None, time_limit_s)
    except EOFError:
        raise RuntimeError("SAGA's SMT scheduler failed; its error is above.") from None
    finally:
        worker.kill()
        worker.join()


def _smt_worker(problem: Problem, sender: Connection) -> None:
    import pysmt.solvers.z3  # noqa: F401  Loaded before the clock starts.
    from saga.schedulers.smt import SMTScheduler

    inputs = to_saga(problem)
    sender.send("ready")
    started = time.perf_counter()
    schedule = SMTScheduler(solver_name="z3").schedule(*inputs)
    sender.send(PeerRun(schedule.makespan, time.perf_counter() - started))
