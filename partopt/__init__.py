"""Partition and place neural networks on SGX servers, and prove how good a plan is."""

import importlib
from typing import TYPE_CHECKING

from partopt.datasets.generate import generate
from partopt.datasets.loading import load
from partopt.datasets.results import read_plan, write_results
from partopt.methods import solve
from partopt.problem.cluster import Cluster, Link, Server
from partopt.problem.costs import PRESETS, Costs
from partopt.problem.errors import InputError, InvalidPlanError
from partopt.problem.evaluator import Schedule, evaluate
from partopt.problem.explain import Breakdown, explain
from partopt.problem.gap import Gap
from partopt.problem.graph import Graph, Layer, Tensor
from partopt.problem.plan import Partition, Plan
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.version import __version__

if TYPE_CHECKING:
    from partopt.datasets.networks.profiler import profile_onnx
    from partopt.datasets.networks.splitter import split_onnx
    from partopt.reporting.comparison import Comparison, compare
    from partopt.reporting.export import export_milp
    from partopt.reporting.frames import partitions_frame, results_frame
    from partopt.reporting.gap_report import write_gap_report
    from partopt.reporting.sizing import Sizing, size
    from partopt.reporting.sweep.run import sweep
    from partopt.reporting.sweep.study import Study
    from partopt.reporting.view import (
        render_page,
        write_annotated_profile,
        write_page,
        write_timeline,
    )

# Imported on first use, so that no command waits for what only another needs.
_LAZY = {
    "Comparison": "reporting.comparison",
    "Sizing": "reporting.sizing",
    "Study": "reporting.sweep.study",
    "compare": "reporting.comparison",
    "export_milp": "reporting.export",
    "partitions_frame": "reporting.frames",
    "profile_onnx": "datasets.networks.profiler",
    "render_page": "reporting.view",
    "results_frame": "reporting.frames",
    "size": "reporting.sizing",
    "split_onnx": "datasets.networks.splitter",
    "sweep": "reporting.sweep.run",
    "write_annotated_profile": "reporting.view",
    "write_gap_report": "reporting.gap_report",
    "write_page": "reporting.view",
    "write_timeline": "reporting.view",
}

__all__ = [
    "PRESETS",
    "Breakdown",
    "Cluster",
    "Comparison",
    "Costs",
    "Gap",
    "Graph",
    "InputError",
    "InvalidPlanError",
    "Layer",
    "Link",
    "Partition",
    "Plan",
    "Problem",
    "Result",
    "Schedule",
    "Server",
    "Sizing",
    "Study",
    "Tensor",
    "__version__",
    "compare",
    "evaluate",
    "explain",
    "export_milp",
    "generate",
    "load",
    "partitions_frame",
    "profile_onnx",
    "read_plan",
    "render_page",
    "results_frame",
    "size",
    "solve",
    "split_onnx",
    "sweep",
    "write_annotated_profile",
    "write_gap_report",
    "write_page",
    "write_results",
    "write_timeline",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'partopt' has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(f"partopt.{_LAZY[name]}"), name)
        except InputError as error:  # `import *` and `help` must work without the extras.
            message = str(error)

        def without_its_extra(*arguments: object, **options: object) -> None:
            raise InputError(message)

        return without_its_extra
