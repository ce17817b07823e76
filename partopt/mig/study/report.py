"""Run the three experiments, and write their report."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from partopt.datasets.files import write_atomic
from partopt.mig.learning.policy import DEFAULT_STEPS
from partopt.mig.problem.problem import Problem
from partopt.mig.problem.voting import Predictions
from partopt.mig.reporting.gap_report import describe
from partopt.mig.study.gaps import gap_section
from partopt.mig.study.learning import learning_section
from partopt.mig.study.rates import rate_section
from partopt.problem.errors import InputError
from partopt.reporting.markdown import code_block, escape


def figure_path(report: Path) -> Path:
    return report.with_name("mig-policy.png")


def write_study(
    path: Path,
    problem: Problem,
    predictions: Predictions,
    gpus: int,
    *,
    effort: float = 1.0,
    command: str = "",
    credit: str = "",
) -> None:
    """Write the report and its figure; ``effort`` scales the pools, seeds, queries and training."""
    models = tuple(model for model in problem.models if model in predictions.models)
    if len(models) < 2:
        raise InputError("the study needs predictions for two or more models of the pool.")
    weights = predictions.for_pool(models).robustness()
    voters = replace(problem, models=models, weights=weights, ensemble=None)
    seeds, queries = max(2, round(8 * effort)), max(200, round(20_000 * effort))
    rates = rate_section(problem, gpus, queries, seeds)
    gaps = gap_section(problem, gpus, max(2, round(12 * effort)))
    learning = learning_section(
        voters,
        predictions,
        max(1, round(gpus * len(models) / len(problem.models))),
        steps=max(1, round(DEFAULT_STEPS * effort)),
        queries=queries,
        seeds=seeds,
        figure=figure_path(path),
    )
    findings, sections = zip(gaps, rates, learning, strict=True)
    parts = [
        "# Garrison on MIG GPUs: gaps, sustained rates and a learnt policy",
        "\n".join(f"- {finding}" for finding in findings),
        "Brackets hold 95% bootstrap intervals, over pools, seeds and held-out images. Serving is "
        "simulated. The paper's 6.6 times the speed and 24.5% more robustness came from another "
        "setup, and cannot be compared with these figures.",
        escape(f"Pool: {', '.join(problem.models)}. {describe(problem)} {credit}".strip()),
        code_block(command),
        *sections,
    ]
    write_atomic(path, "\n\n".join(parts) + "\n")
