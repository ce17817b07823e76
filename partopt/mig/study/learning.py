"""The learnt policy against fixed draws, at equal missed deadlines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from partopt.mig.learning.environment import EnsembleEnv
from partopt.mig.learning.policy import Array
from partopt.mig.learning.train import train
from partopt.mig.planning import Limits, Result, solve
from partopt.mig.problem.problem import Problem
from partopt.mig.problem.voting import Predictions
from partopt.mig.simulation.run import simulate
from partopt.mig.simulation.selection import FixedDraw, Selector
from partopt.mig.simulation.workload import poisson
from partopt.mig.study.intervals import estimate
from partopt.mig.study.rates import MOST_MISSED
from partopt.reporting.figures import COLOURS, MARKERS, drawing
from partopt.reporting.markdown import escape, table

LOADS = (0.4, 0.7, 0.9, 1.1)
_SIZE_STEP = 0.25  # Mixing two ensemble sizes lets a fixed draw use up its allowance of misses.
_HEADER = ("load", "draw", "missed", "size", "entropy (bits)", "clean", "attacked", "worst attack")


@dataclass(frozen=True, eq=False)
class _Trial:
    name: str
    missed: Array  # By seed.
    accuracy: Array  # By seed, attack and held-out image.
    size: float
    entropy_bits: float

    @property
    def attacked(self) -> Array:
        attacked: Array = self.accuracy[:, 1:].mean(1)
        return attacked

    def row(self, load: float) -> list[str]:
        by_attack = self.accuracy.mean((0, 2))
        return [
            f"{load:.0%}",
            self.name,
            f"{estimate(self.missed):.2%}",
            f"{self.size:.1f}",
            f"{self.entropy_bits:.1f}",
            f"{by_attack[0]:.1%}",
            f"{estimate(self.attacked):.1%}",
            f"{by_attack[1:].min():.1%}",
        ]


def learning_section(
    problem: Problem,
    predictions: Predictions,
    gpus: int,
    *,
    steps: int,
    queries: int,
    seeds: int,
    figure: Path,
) -> tuple[str, str]:
    """Return the finding and the section, and draw the figure."""
    result = solve(problem, gpus=gpus, limits=Limits(keep_on_interrupt=False))
    policy = train(EnsembleEnv([(problem, result.plan)], predictions), steps)
    selectors: dict[str, Callable[[], Selector]] = {"learnt": lambda: policy}
    for kind in ("sp", "uniform"):
        for size in np.arange(1, len(problem.models), _SIZE_STEP).tolist():
            selectors[f"{kind}, {size:g}"] = partial(FixedDraw, kind, size)
    selectors["whole pool"] = partial(FixedDraw, "all")
    run = partial(_trial, problem, result, predictions, queries, seeds)
    trials = {load: [run(load, *entry) for entry in selectors.items()] for load in LOADS}
    _draw(figure, trials)
    rows, verdicts = [], []
    for load, (learnt, *fixed) in trials.items():
        allowed = max(MOST_MISSED, learnt.missed.mean())
        timely = [trial for trial in fixed if trial.missed.mean() <= allowed]
        rival = max(timely or fixed, key=lambda trial: trial.attacked.mean())
        rows += [trial.row(load) for trial in dict.fromkeys([learnt, rival, fixed[-1]])]
        lead = estimate(100 * (learnt.attacked - rival.attacked))
        verdict = "wins" if lead.low > 0 else "loses" if lead.high < 0 else "no clear difference"
        verdict = f"{lead:+.1f}, {verdict}" if timely else "no fixed draw is as timely"
        verdicts.append(f"at {load:.0%} load {verdict}")
    section = [
        "## The learnt policy against fixed draws",
        f"The pool is the models that have both latencies and predictions "
        f"({escape(', '.join(problem.models))}), on the exact plan for {gpus} GPUs; a load is a "
        f"share of its {result.rate_qps:,.0f} queries a second. One policy was trained, for "
        f"{steps:,} steps, on half of the images. It is judged on the other "
        f"{len(predictions.held_out.labels)}, and on {seeds} new seeds of {queries:,} queries.",
        "Each load shows the policy; the fixed draw (by `SP` or uniform, of any mean size in "
        "quarters) with the best "
        "attacked accuracy among those that miss at most 1%, or no more than the "
        "policy; and the whole pool. Choosing that rival on the held-out images "
        "favours it. *Attacked* is the mean "
        "over the attacks; *worst attack* is the one that an informed attacker would choose. "
        "Late answers are scored like the others.",
        table(_HEADER, rows, 2),
        f"![Attacked accuracy against missed deadlines]({figure.name})",
    ]
    finding = (
        "The learnt policy's lead in attacked accuracy over the best timely fixed draw, in "
        f"points: {'; '.join(verdicts)}."
    )
    return finding, "\n\n".join(section)


def _trial(
    problem: Problem,
    result: Result,
    predictions: Predictions,
    queries: int,
    seeds: int,
    load: float,
    name: str,
    selector: Callable[[], Selector],
) -> _Trial:
    runs = []
    for rng in map(np.random.default_rng, range(seeds)):
        workload = poisson(problem, load * result.rate_qps, queries, rng)
        runs.append(simulate(problem, result.plan, workload, rng, selector=selector()))
    return _Trial(
        name,
        np.array([run.missed for run in runs]),
        np.array([run.accuracy(predictions) for run in runs]),
        sum(run.requests for run in runs) / (queries * seeds),
        sum(run.entropy_bits for run in runs) / seeds,
    )


def _draw(path: Path, trials: dict[float, list[_Trial]]) -> None:
    with drawing(path, width_in=10, height_in=3.2) as figure:
        panels = figure.subplots(1, len(trials), sharex=True, sharey=True)
        for axes, (load, tried) in zip(panels, trials.items(), strict=True):
            for style, kind in enumerate(("sp", "uniform", "whole pool", "learnt")):
                points = [t for t in tried if t.name.startswith(kind)]
                missed = [100 * t.missed.mean() for t in points]
                accuracy = [100 * t.attacked.mean() for t in points]
                line = "-" if len(points) > 1 else ""
                axes.plot(
                    missed,
                    accuracy,
                    MARKERS[style] + line,
                    c=COLOURS[style],
                    label=kind,
                    clip_on=False,
                )
            axes.axvline(100 * MOST_MISSED, color="black", linestyle=":")
            axes.set_xscale("symlog", linthresh=0.1)
            axes.set_xticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
            axes.set(title=f"{load:.0%} load", xlabel="Missed deadlines (%)", xlim=(0, 100))
        panels[0].set_ylabel("Attacked accuracy (%)")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
