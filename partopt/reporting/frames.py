"""Results as pandas DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from partopt.datasets.results import result_data
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison

if TYPE_CHECKING:
    import pandas as pd


def results_frame(results: Result | Comparison | Iterable[Result | Comparison]) -> "pd.DataFrame":
    """Return a row for each result: latency, bound, gap, run time and where the time goes.

    Gaps are fractions, taken among all the results given for the same problem.
    """
    by_problem: list[tuple[Problem, list[Result]]] = []
    for given in [results] if isinstance(results, Result | Comparison) else results:
        for result in given.results if isinstance(given, Comparison) else [given]:
            problem = result.schedule.problem
            peers = next((peers for known, peers in by_problem if known == problem), None)
            if peers is None:
                by_problem.append((problem, peers := []))
            peers.append(result)
    boards = [Comparison(tuple(peers)).board for _, peers in by_problem]
    return frame([{"model": board.label, **row} for board in boards for row in board.rows()])


def partitions_frame(result: Result) -> "pd.DataFrame":
    """Return a row for each partition of a plan: its layers, server, times and memory."""
    record = result_data(result)
    critical = set(record["critical_path"])
    return frame(
        [
            {"partition": index, **partition, "critical": index in critical}
            for index, partition in enumerate(record["plan"]["partitions"])
        ]
    )


def frame(rows: Sequence[Mapping[str, Any]]) -> "pd.DataFrame":
    """Return rows as a DataFrame. pandas is slow to import, so that happens only here."""
    import pandas as pd

    return pd.DataFrame(rows)
