"""A problem and its plans on the terminal."""

from collections import Counter

from partopt.cli.output import print_table, printable
from partopt.problem.evaluator import Schedule
from partopt.problem.problem import Problem
from partopt.reporting.wording import model_text, ms, settings_rows


def print_problem(problem: Problem) -> None:
    """Print the model and the settings."""
    for name, text in [("model", model_text(problem)), *settings_rows(problem)]:
        print(f"{name:<8} {printable(text)}")
    print()


def print_servers(schedule: Schedule, title: str) -> None:
    """Print what a plan asks of each server that it uses."""
    costs, servers = schedule.problem.costs, schedule.problem.cluster.servers
    partitions = Counter(run.server for run in schedule.runs)
    layers: Counter[int] = Counter()
    busy_ms = dict.fromkeys(partitions, 0.0)
    largest_mb = dict.fromkeys(partitions, 0.0)
    for run in schedule.runs:
        layers[run.server] += len(run.members)
        busy_ms[run.server] += run.price.duration_ms
        largest_mb[run.server] = max(largest_mb[run.server], run.price.memory_mb)
    rows = [
        [
            f"server {index}",
            f"{partitions[index]:,}",
            f"{layers[index]:,}",
            ms(busy_ms[index]),
            f"{largest_mb[index]:,.1f}",
            f"{costs.memory_mb(*share):,.1f}",
            f"{servers[index].epc_mb:,g}",
        ]
        for index, share in sorted(schedule.shares.items())
    ]
    memory = ["largest MB", "at once MB", "EPC MB"]
    print_table([printable(title), "partitions", "layers", "busy ms", *memory], rows)
