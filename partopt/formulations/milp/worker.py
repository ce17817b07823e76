"""The script that runs HiGHS: one pickled task on standard input, pickled events on its output.

It imports nothing of partopt, so that it starts quickly, and ends when its input closes.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from typing import Any

import highspy
import numpy as np

_SCALE = 1000.0  # The objective is a fraction, and HiGHS's absolute tolerances suit larger ones.
_Status = highspy.HighsModelStatus


def _load(task: dict[str, Any]) -> Any:
    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in {"output_flag": False, **task["options"]}.items():
        highs.setOptionValue(option, value)
    width, integers = task["width"], task["integers"]
    highs.addVars(width, np.zeros(width), np.ones(width))
    highs.changeColsIntegrality(len(integers), integers, np.ones(len(integers), np.uint8))
    highs.changeColCost(task["objective"], _SCALE)
    if highs.addRows(*task["rows"]) == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the rows of the model.")
    return highs


def _warm_start(highs: Any, task: dict[str, Any]) -> None:
    """Complete the plan's decisions in a solve of their own, whose bounds are never reported."""
    columns, values = list(task["start"]), list(task["start"].values())
    fixed = _load(task)
    fixed.changeColsBounds(len(columns), columns, values, values)
    fixed.run()
    if fixed.getModelStatus() == _Status.kOptimal:
        highs.setSolution(fixed.getSolution())


def _solve(task: dict[str, Any], send: Callable[[str, object], None]) -> None:
    highs = _load(task)
    _warm_start(highs, task)
    reported = 0.0

    def on_progress(event: Any) -> None:
        nonlocal reported
        bound = min(event.data_out.mip_dual_bound, event.data_out.mip_primal_bound)
        if reported + 1e-3 < bound <= _SCALE:
            reported = bound
            send("bound", bound / _SCALE)

    highs.cbMipInterrupt.subscribe(on_progress)
    highs.cbMipImprovingSolution.subscribe(
        lambda event: send("solution", np.array(event.data_out.mip_solution).tolist())
    )
    highs.run()
    status = highs.getModelStatus()
    if status == _Status.kOptimal:
        send("solution", list(highs.getSolution().col_value))
        send("bound", highs.getInfo().mip_dual_bound / _SCALE)
    send("end", status.name)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _main() -> None:
    events = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever HiGHS prints must stay out of the events.

    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), events)
        events.flush()

    task = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _solve(task, send)


if __name__ == "__main__":
    _main()
