"""The result file: a plan, its times and the settings that it was priced under."""

import dataclasses
import json
import reprlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from partopt.datasets.files import PathLike, blaming, read_text, write_atomic
from partopt.datasets.settings import cluster_data, known_keys, parse_cluster, parse_costs
from partopt.problem.cluster import MAX_SERVERS
from partopt.problem.errors import InputError, check_count, unknown_name
from partopt.problem.explain import explain
from partopt.problem.plan import Partition, Plan, weight_mode
from partopt.problem.problem import Problem
from partopt.problem.result import Result
from partopt.version import __version__

FORMAT = 1
MAX_JSON_CONTAINERS = 6_000_000


@dataclasses.dataclass(frozen=True)
class StoredPlan:
    """A plan from a file."""

    plan: Plan
    settings: dict[str, Any]
    """Keyword arguments of `load`, as far as the file has them."""
    record: dict[str, Any]
    """The file's whole entry."""


def settings_data(problem: Problem) -> dict[str, Any]:
    """Return everything but the graph that a latency depends on."""
    return {
        "cluster": cluster_data(problem.cluster),
        "costs": dataclasses.asdict(problem.costs),
        "max_split": problem.max_degree,
        "cold_start": problem.cold_start,
        "layers": problem.graph.window,
    }


def result_data(result: Result) -> dict[str, Any]:
    """Return a result as it is stored."""
    schedule = result.schedule
    graph = schedule.problem.graph
    breakdown = explain(schedule)
    splits = {name: int(degree) for name, degree in result.plan.splits.items()}
    partitions = [
        {
            "layers": list(partition.layers),
            "server": int(partition.server),
            "weights": partition.weights,
            "start_ms": run.start_ms,
            "end_ms": run.end_ms,
            "switch_ms": run.switch_ms,
            "memory_mb": run.price.memory_mb,
            "penalty": run.price.penalty,
        }
        for partition, run in zip(result.plan.partitions, schedule.runs, strict=True)
    ]
    return {
        "format": FORMAT,
        "version": __version__,
        "method": result.method,
        "status": result.status,
        "latency_ms": result.latency_ms,
        "lower_bound_ms": result.lower_bound_ms,
        "bound_argument": result.bound_argument,
        "runtime_s": result.runtime_s,
        "interrupted": result.interrupted,
        "model": {"name": graph.name, "layers": len(graph), "fingerprint": graph.fingerprint},
        "settings": settings_data(schedule.problem),
        "breakdown_ms": breakdown.parts,
        "critical_path": list(breakdown.critical_path),
        "plan": {"splits": splits, "partitions": partitions},
    }


def to_json(records: Sequence[dict[str, Any]]) -> str:
    """Return one record as a JSON object, or several as a list."""
    return json.dumps(records[0] if len(records) == 1 else records) + "\n"


def write_results(path: PathLike, results: Sequence[Result]) -> None:
    """Store one result, or a list of several."""
    write_atomic(path, to_json([result_data(result) for result in results]))


def read_json(path: PathLike) -> Any:
    """Return the contents of a JSON file."""
    text = read_text(path)
    if text.count("[") + text.count("{") > MAX_JSON_CONTAINERS:
        limit = f"{MAX_JSON_CONTAINERS:,} lists and objects"
        raise InputError(f"{path}: more than {limit}, which is the limit.")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON readers keep the last of two equal keys, which would hide a slip in a typed plan."""
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"key {key[:40]!r} is given twice; remove one")
    return record


def check_format(record: dict[str, Any], newest: int) -> None:
    """Refuse a record in a format that this release does not know."""
    version = _whole("format", record.get("format", newest))
    if version < 1:
        raise InputError(f"format must be a whole number from 1, not {version}.")
    if version > newest:
        raise InputError(
            f"this file has format {version}, but partopt {__version__} reads up to"
            f" format {newest}; upgrade partopt."
        )


def read_plans(path: PathLike) -> list[StoredPlan]:
    """Read every plan in a file. An entry needs only `plan`, or is a bare plan."""
    data = read_json(path)
    with blaming(path):
        return [
            _stored_plan(record) for record in (data if data and isinstance(data, list) else [data])
        ]


def read_plan(path: PathLike) -> StoredPlan:
    """Read the plan in a file; of several results, the one with the least latency."""
    stored = read_plans(path)
    if len(stored) == 1:
        return stored[0]
    if not all(isinstance(entry.record.get("latency_ms"), int | float) for entry in stored):
        raise InputError(f"{path}: {len(stored)} plans without latencies; keep one in the file.")
    return min(stored, key=lambda entry: entry.record["latency_ms"])


def _stored_plan(record: object) -> StoredPlan:
    if not isinstance(record, dict):
        raise InputError('expected an object with a "plan".')
    check_format(record, FORMAT)
    if "plan" not in record and "partitions" not in record:
        raise InputError('no "plan" with "partitions" in it; is this a result file?')
    plan = _plan(record.get("plan", record))
    with blaming("settings"):
        return StoredPlan(plan, _settings(record.get("settings") or {}), record)


def _settings(data: object) -> dict[str, Any]:
    settings = known_keys(data, ["cluster", "costs", "max_split", "cold_start", "layers"])
    if "cluster" in settings:
        settings["cluster"] = parse_cluster(settings["cluster"])
    if "costs" in settings:
        costs = settings["costs"]
        settings["costs"] = parse_costs({"preset": costs} if isinstance(costs, str) else costs)
    if settings.get("max_split") is not None:
        check_count("max_split", settings["max_split"], 1, MAX_SERVERS)
    if not isinstance(settings.get("cold_start", False), bool):
        raise InputError("cold_start must be true or false.")
    if not isinstance(settings.get("layers"), str | None):
        raise InputError('layers must be "FIRST:LAST" or null.')
    return settings


def _plan(data: object) -> Plan:
    if not isinstance(data, dict) or not isinstance(data.get("partitions"), list):
        raise InputError('"plan" must be an object with a list of "partitions".')
    splits = data.get("splits") or {}
    if not isinstance(splits, dict):
        raise InputError('"splits" must map layer names to numbers of shards.')
    partitions = []
    for index, entry in enumerate(data["partitions"]):
        with blaming(f"partition {index}"):
            partitions.append(_partition(entry))
    degrees = {name: _whole(f"the split of {name!r}", degree) for name, degree in splits.items()}
    return Plan(tuple(partitions), degrees)


def _partition(entry: object) -> Partition:
    if not isinstance(entry, dict):
        raise InputError('expected an object with "layers", "server" and "weights".')
    for key in ("layers", "server", "weights"):
        if key not in entry:
            raise InputError(f'no "{key}"; add it.')
    layers = entry["layers"]
    if not isinstance(layers, list) or not all(type(name) in (str, int) for name in layers):
        raise InputError('"layers" must be a list of names.')
    weights = str(entry["weights"]).strip().lower()
    if weights not in ("resident", "streamed"):
        raise unknown_name("weight mode", entry["weights"], ("resident", "streamed"))
    server = _whole('"server"', entry["server"])
    return Partition(tuple(map(str, layers)), server, weight_mode(weights == "streamed"))


def _whole(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {reprlib.repr(value)}.")
    return int(value)
