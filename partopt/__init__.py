"""Partition and place neural networks on SGX servers, and prove how good a plan is."""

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

__all__ = [
    "PRESETS",
    "Breakdown",
    "Cluster",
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
    "Tensor",
    "__version__",
    "evaluate",
    "explain",
    "generate",
    "load",
    "read_plan",
    "solve",
    "write_results",
]
