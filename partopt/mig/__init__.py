"""Randomised ensembles on MIG GPUs (Garrison, DAC 2024): planners, an evaluator, a simulator."""

from partopt.mig.files.latency import read_latencies
from partopt.mig.files.plan_file import read_plan
from partopt.mig.files.predictions import read_predictions
from partopt.mig.planning import Limits, Result, replan, solve
from partopt.mig.problem.evaluate import evaluate
from partopt.mig.problem.plan import Instance, Plan
from partopt.mig.problem.problem import Problem
from partopt.mig.problem.voting import Predictions
from partopt.mig.simulation.control import Control
from partopt.mig.simulation.run import Run, simulate
from partopt.mig.simulation.workload import poisson

__all__ = [
    "Control",
    "Instance",
    "Limits",
    "Plan",
    "Predictions",
    "Problem",
    "Result",
    "Run",
    "evaluate",
    "poisson",
    "read_latencies",
    "read_plan",
    "read_predictions",
    "replan",
    "simulate",
    "solve",
]
