"""Plan files. Each holds its problem and latencies, so that it can be simulated anywhere."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from partopt.datasets.files import PathLike
from partopt.mig.files.stored import FORMAT, reading
from partopt.mig.planning import Result
from partopt.mig.problem.evaluate import check_layouts, evaluate
from partopt.mig.problem.gpus import find_gpu
from partopt.mig.problem.latency import LatencyTable
from partopt.mig.problem.plan import Instance, Plan
from partopt.mig.problem.problem import MAX_GPUS, Problem
from partopt.problem.errors import check_count, check_positive
from partopt.version import __version__


@dataclass(frozen=True)
class StoredPlan:
    problem: Problem
    plan: Plan
    method: str
    predictions: str | None  # The table that the weights came from.


def result_data(problem: Problem, result: Result, predictions: str | None = None) -> dict[str, Any]:
    """Return what a plan file holds."""
    evaluation = evaluate(problem, result.plan)
    profiles = problem.gpu.profiles
    return {
        "format": FORMAT,
        "version": __version__,
        "method": result.method,
        "status": result.status,
        "rate_qps": result.rate_qps,
        "upper_bound_qps": result.upper_bound_qps,
        "target_qps": result.target_qps,
        "lower_bound_gpus": result.lower_bound_gpus,
        "runtime_s": result.runtime_s,
        "change": result.change and asdict(result.change),
        "gpus": [
            [{"profile": i.profile.name, "start": i.start, "model": i.model} for i in instances]
            for instances in result.plan.gpus
        ],
        "models": {
            model: {
                "sampling": problem.sampling[model],
                "rate_qps": held.rate_qps,
                "routes": [
                    {"batch": batch, "profile": profiles[index].name, "share": share}
                    for (batch, index), share in sorted(held.routes.items())
                ],
            }
            for model, held in evaluation.capacities.items()
        },
        "settings": {
            "gpu": problem.gpu.name,
            "models": problem.models,
            "slo_ms": problem.slo_ms,
            "mix": problem.shares,
            "ensemble": problem.ensemble,
            "weights": problem.weights,
            "predictions": predictions,
            "source": problem.table.source,
            "latency_ms": problem.table.cells_ms,
        },
    }


def read_plan(path: PathLike) -> StoredPlan:
    """Read a plan file, and check that its GPUs accept it."""
    with reading(path, "plan from 'partopt mig plan -o'") as data:
        settings = data["settings"]
        gpu = find_gpu(settings["gpu"])
        cells = {
            model: {gpu.profile(name).name: _curve(curve) for name, curve in by_profile.items()}
            for model, by_profile in settings["latency_ms"].items()
        }
        if settings["ensemble"] is not None:
            check_count("ensemble", settings["ensemble"], 1, len(settings["models"]))
        problem = Problem(
            LatencyTable(gpu, cells, str(settings.get("source", ""))),
            tuple(settings["models"]),
            settings["slo_ms"],
            {int(batch): share for batch, share in settings["mix"].items()},
            settings["ensemble"],
            settings["weights"],
        )
        check_count("the number of GPUs", len(data["gpus"]), 1, MAX_GPUS)
        for entry in (entry for entries in data["gpus"] for entry in entries):
            check_count("start", entry["start"], 0, 7)
        plan = Plan(
            tuple(
                tuple(Instance(gpu.profile(e["profile"]), e["start"], str(e["model"])) for e in on)
                for on in data["gpus"]
            )
        )
        source = settings.get("predictions")
        stored = StoredPlan(problem, plan, str(data["method"]), source and str(source))
    check_layouts(gpu, plan)
    return stored


def _curve(stored: dict[str, float]) -> dict[int, float]:
    for latency_ms in stored.values():
        check_positive("a latency", latency_ms)
    return {int(batch): latency_ms for batch, latency_ms in stored.items()}
