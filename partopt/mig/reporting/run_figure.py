"""Plot a simulation: latencies, missed deadlines over time, utilisation and accuracy."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from partopt.datasets.files import PathLike
from partopt.mig.problem.voting import Predictions
from partopt.mig.simulation.run import Run
from partopt.reporting.figures import COLOURS, drawing

_WINDOWS = 60


def draw_run(path: PathLike, run: Run, predictions: Predictions | None) -> None:
    with drawing(path, width_in=10, height_in=6) as figure:
        (spread, timeline), (busy, votes) = figure.subplots(2, 2)
        shares = np.linspace(0, 100, 1001)
        spread.plot(np.percentile(run.latency_ms, shares), shares, color=COLOURS[0])
        spread.axvline(run.problem.slo_ms, color="black", linestyle="--", label="objective")
        spread.set(xlabel="Latency (ms)", ylabel="Queries answered by then (%)", xlim=(0, None))
        spread.legend(loc="lower right", bbox_to_anchor=(1, 1))
        _missed_over_time(timeline, run)
        _bars(busy, run.utilisation(), "Utilisation (%)")
        if predictions is None:
            votes.set_axis_off()
        else:
            attacks = predictions.for_pool(run.models).attacks
            names = ["on " + "+".join(attack) if attack else "clean" for attack in attacks]
            accuracy = dict(zip(names, run.accuracy(predictions).mean(1).tolist(), strict=True))
            _bars(votes, accuracy, "Accuracy of the vote, by attack (%)")


def _missed_over_time(axes: Axes, run: Run) -> None:
    arrival_s = run.workload.arrival_ms / 1000
    queries, edges = np.histogram(arrival_s, _WINDOWS)
    late, _ = np.histogram(arrival_s[run.late], edges)
    axes.stairs(100 * late / queries.clip(1), edges, color=COLOURS[3], fill=True)
    for number, event in enumerate(run.events):
        axes.axvline(
            event.time_s, color="black", linestyle=":", label=None if number else "re-plan"
        )
    if run.events:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1))
    axes.set(xlabel="Time (s)", ylabel="Missed deadlines (%)", ylim=(0, None))


def _bars(axes: Axes, shares: dict[str, float], label: str) -> None:
    bars = axes.barh(range(len(shares)), [100 * s for s in shares.values()], color=COLOURS[0])
    axes.bar_label(bars, fmt="%.0f", padding=2)
    axes.set_yticks(range(len(shares)), list(shares), size=7)
    axes.set(xlabel=label, xlim=(0, 105), ylim=(len(shares) - 0.5, -0.5))
