"""The data that the page's scripts read. They draw it, and price nothing themselves."""

from typing import Any

from partopt.problem.graph import Graph
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison
from partopt.reporting.view.layout import lay_out
from partopt.reporting.view.subjects import standing
from partopt.reporting.view.timeline import timeline
from partopt.reporting.wording import settings_rows


def model_data(subject: Graph | Comparison) -> dict[str, Any]:
    """Return one model of the page, with its plans if it has any."""
    graph = subject if isinstance(subject, Graph) else subject.problem.graph
    headers = dict.fromkeys(header for layer in graph.layers for header in layer.columns if header)
    model = {
        "name": graph.name + (f" [{graph.window}]" if graph.window else ""),
        "layers": len(graph),
        "columns": [[h, [layer.columns.get(h, "") for layer in graph.layers]] for h in headers],
    }
    if isinstance(subject, Comparison):
        return model | _comparison_data(subject)
    graphs = [_graph_data(graph, graph)]
    return model | {"settings": [], "boundMs": None, "graphs": graphs, "plans": []}


def _comparison_data(comparison: Comparison) -> dict[str, Any]:
    graphs, plans = [], []
    drawn: dict[frozenset[tuple[str, int]], int] = {}
    for result in comparison.results:
        splits = frozenset(result.plan.splits.items())
        if splits not in drawn:
            drawn[splits] = len(drawn)
            graphs.append(_graph_data(result.schedule.graph, comparison.problem.graph))
        extra = {"graph": drawn[splits], "standing": standing(comparison, result)}
        plans.append(_plan_data(result) | extra | {"best": result is comparison.best})
    return {
        "settings": settings_rows(comparison.problem),
        "boundMs": comparison.lower_bound_ms,
        "graphs": graphs,
        "plans": plans,
    }


def _graph_data(expanded: Graph, whole: Graph) -> dict[str, Any]:
    layout = lay_out(expanded)
    layers = expanded.layers
    # A shard's row in the profile is that of the barrier after it, which keeps the layer's name.
    rows, row = [], 0
    for layer in layers:
        rows.append(row)
        row += layer.name == whole.layers[row].name
    return {
        "name": [layer.name for layer in layers],
        "type": [layer.type for layer in layers],
        "row": rows,
        "workMs": [layer.work_ms for layer in layers],
        "weightBytes": [round(layer.weight_bytes) for layer in layers],
        "activationBytes": [round(layer.activation_bytes) for layer in layers],
        "outputBytes": [round(expanded.output_bytes(index)) for index in range(len(layers))],
        "sources": [list(sources) for sources in expanded.predecessors],
        "sourceBytes": [list(map(round, sources.values())) for sources in expanded.predecessors],
        "x": layout.x,
        "y": layout.y,
        "layoutRow": layout.row,
        "boxPx": layout.box_px,
        "sections": [[section.start, section.stop] for section in layout.sections],
    }


def _plan_data(result: Result) -> dict[str, Any]:
    schedule = result.schedule
    problem, graph, runs = schedule.problem, schedule.graph, schedule.runs
    shown = timeline(schedule)
    home, layer_ms = [0] * len(graph), [0.0] * len(graph)
    for index, run in enumerate(runs):
        speed, price = problem.cluster.servers[run.server].speed, run.price
        for member in run.members:
            layer = graph.layers[member]
            home[member] = index
            layer_ms[member] = problem.costs.layer_ms(layer, speed, price.penalty, price.streamed)
    return {
        "method": result.method,
        "latencyMs": result.latency_ms,
        "setupMs": schedule.setup_ms,
        "splits": len(result.plan.splits),
        "parts": shown.breakdown.parts,
        "criticalPath": shown.breakdown.critical_path,
        "home": home,
        "layerMs": layer_ms,
        "runs": {
            "server": [run.server for run in runs],
            "startMs": [run.start_ms for run in runs],
            "endMs": [run.end_ms for run in runs],
            "previous": [run.previous for run in runs],
            "switchMs": [run.switch_ms for run in runs],
            "memoryMb": [run.price.memory_mb for run in runs],
            "penalty": [run.price.penalty for run in runs],
            "streamed": [int(run.price.streamed) for run in runs],
        },
        "transfers": shown.transfers,
        "lanes": shown.lanes,
    }
