"""How long each node of a network takes. The least of several runs is the least disturbed."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from partopt.datasets.networks.network import Network
from partopt.datasets.networks.opening import scratch_folder, trial_run
from partopt.datasets.networks.protos import reads, rewired
from partopt.datasets.networks.runtime import Session
from partopt.datasets.networks.writing import write_model
from partopt.problem.errors import InputError

_LABEL = re.compile(r"partopt-layer-(\d+)")
_MOST_EVENTS = 900_000  # ONNX Runtime stops logging at a million.


def time_nodes(network: Network, warmup: int, repeats: int, threads: int) -> dict[str, float]:
    """Return each node's time in ms within a run of the whole network, by name."""
    labelled = [rewired(node, f"partopt-layer-{i}") for i, node in enumerate(network.nodes)]
    best_us: dict[int, int] = {}
    with scratch_folder() as folder:
        model = folder / "timed.onnx"
        write_model(model, network, labelled, network.outputs)
        session = Session(model, threads, timed=True, trace=folder / "trace")
        runs = min(warmup + repeats, max(2, _MOST_EVENTS // len(labelled)))
        for _ in range(runs):
            session.run(network.inputs)
        logged = list(_runs(session.end_trace()))
        del session
        if not logged:
            raise InputError(
                "one run takes more steps than ONNX Runtime can log; shorten its loops."
            )
        for run in logged[min(warmup, len(logged) - 1) :]:
            for index, spent_us in run.items():
                best_us[index] = min(spent_us, best_us.get(index, spent_us))
        times_ms = {network.nodes[index].name: us / 1000 for index, us in best_us.items()}

        # The runtime replaces some operators by nameless others; those are timed on their own.
        replaced = [node for node in network.nodes if node.name not in times_ms]
        needed = {name for node in replaced for name in reads(node) if name in network.sizes}
        values = network.inputs | trial_run(network, sorted(needed - network.inputs.keys()))
        for node in replaced:
            write_model(model, network, [node], [n for n in node.output if n in network.sizes])
            times_ms[node.name] = time_model(model, values, warmup, repeats, threads)
    return times_ms


def time_model(
    model: Path, inputs: Mapping[str, Any], warmup: int, repeats: int, threads: int
) -> float:
    """Return the time in ms of a whole run, with the profiler's settings and no profiling."""
    session = Session(model, threads, timed=True)
    times_s = []
    for _ in range(warmup + repeats):
        started = time.perf_counter()
        session.run(inputs)
        times_s.append(time.perf_counter() - started)
    return 1000 * min(times_s[warmup:])


def _runs(trace: Path) -> Iterator[Counter[int]]:
    """Yield the microseconds of each labelled node in each run. Events are logged as they end."""
    spent: Counter[int] = Counter()
    casts: list[tuple[int, int]] = []
    with trace.open(encoding="utf-8", errors="replace") as file:
        events = json.load(file, object_hook=_event, strict=False)
    for name, start_us, length_us in events:
        if name == "model_run":
            yield spent
            spent, casts = Counter(), []
        elif name.startswith("InsertedPrecisionFreeCast"):  # Around a float16 node with no kernel.
            casts.append((start_us, length_us))
        elif name.endswith("_kernel_time") and (label := _LABEL.match(name)):
            # A control-flow node's time already holds that of the casts inside it.
            spent[int(label[1])] += length_us + sum(us for at, us in casts if at < start_us)
            casts = []


def _event(fields: dict[str, Any]) -> tuple[str, int, int] | None:
    """Keep only what is used of an event: a long log would otherwise fill the memory."""
    return (fields["name"], fields["ts"], fields["dur"]) if "dur" in fields else None
