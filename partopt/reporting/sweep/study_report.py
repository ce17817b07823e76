"""A study's report, table and charts."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partopt.datasets.files import write_atomic
from partopt.datasets.table import write_table
from partopt.problem.gap import TOLERANCE
from partopt.reporting import markdown, report
from partopt.reporting.findings import findings, median_gap, ranking_table
from partopt.reporting.scores import Scoreboard, heuristic_gaps
from partopt.reporting.sweep.cells import Exact
from partopt.reporting.sweep.grid import Grid
from partopt.reporting.sweep.study import SETTINGS, Point, setting_text, value_text
from partopt.reporting.wording import Table, counted, gap_text, gaps_table, settings_rows

FIGURES = "figures"
SUMMARY = "summary.md"
_MOST_PANELS = 4 * report.PANELS_PER_CHART
_MOST_FAILURES = 20

Curves = dict[str, list[tuple[float | str, Scoreboard]]]


def text_files(grid: Grid, folder: Path) -> tuple[Path, Path]:
    """Return the paths of a study's report and its table."""
    return folder / f"{grid.study.name}.md", folder / f"{grid.study.name}.csv"


def study_findings(grid: Grid) -> list[str]:
    """Return what a study found, in sentences."""
    boards = [board for _, board in grid.boards]
    sentences = findings(boards) if boards else []
    if boards and not any(score.exact for board in boards for score in board.scores):
        sentences.insert(0, "No solver has a result here, so the bounds are only the work bound.")
    for setting in grid.study.vary:
        sentences += _trend(setting, _curves(grid, setting))
    if failed := len(grid.failures):
        sentences.append(f"{failed:,} of {counted(len(grid.cells), 'cell')} failed.")
    return sentences


def write_study(grid: Grid, folder: Path, command: str | None) -> list[report.Chart]:
    """Write a study's table and report, and return the charts that the report needs."""
    report_path, table_path = text_files(grid, folder)
    rows = grid.rows()
    write_table(table_path, list(rows[0]), (list(map(_rounded, row.values())) for row in rows))
    boards = [board for _, board in grid.boards]
    charts = _charts(grid, folder / FIGURES / grid.study.name) if boards else []
    blocks = [
        f"# {markdown.escape(grid.study.title or grid.study.name)}",
        report.bullets(study_findings(grid)),
        *(chart.embedded(folder) for chart in charts),
    ]
    if len(boards) > 1 and heuristic_gaps(boards):
        blocks += ["## Heuristics", markdown.table(*ranking_table(boards), text_columns=2)]
    for setting in grid.study.vary if boards else ():
        table = markdown.table(*_medians_table(grid, setting))
        blocks += [f"## Median gap by {SETTINGS[setting]}", table]
    blocks += _details(grid)
    blocks += _failures(grid)
    blocks += report.settings_section(_settings(grid), command)
    link = f"[{markdown.escape(table_path.name)}]({markdown.url(table_path.name)})"
    blocks.append(f"{link} has a row for each cell, which names the file of its plan.")
    write_atomic(report_path, report.document(blocks))
    return charts


def write_summary(grids: Sequence[Grid], folder: Path, command: str | None) -> None:
    """Write a page with the findings of several studies."""
    blocks = ["# Studies"]
    for grid in grids:
        title = markdown.escape(grid.study.title or grid.study.name)
        blocks.append(f"## [{title}]({markdown.url(text_files(grid, folder)[0].name)})")
        blocks.append(report.bullets(study_findings(grid)))
    blocks.append(report.GAP_DEFINITION)
    blocks += ["To remake these:", markdown.code_block(command)] if command else []
    write_atomic(folder / SUMMARY, report.document(blocks))


def _main_setting(grid: Grid) -> str | None:
    """Return the setting with the most values, along which the curves run."""
    vary = grid.study.vary
    return max(
        (key for key in vary if len(vary[key]) > 1), key=lambda k: len(vary[k]), default=None
    )


def _curves(grid: Grid, setting: str) -> Curves:
    curves: Curves = {}
    for point, board in grid.boards:
        curves.setdefault(point.label_without(setting), []).append((point.values[setting], board))
    for curve in curves.values():
        if not any(isinstance(value, str) for value, _ in curve):
            curve.sort(key=lambda entry: entry[0])
    return curves


def _charts(grid: Grid, stem: Path) -> list[report.Chart]:
    boards = [board for _, board in grid.boards]
    setting = _main_setting(grid)
    charts = []
    if setting is None and len(boards) <= _MOST_PANELS:
        return report.problem_charts(stem, boards)
    if setting is not None and len(curves := _curves(grid, setting)) <= _MOST_PANELS:
        name = SETTINGS[setting]
        for ending, caption in (("latency", "Latency"), ("gaps", "Excess over the best plan")):
            for page, panels in report.paged(stem.with_name(f"{stem.name}-{ending}"), len(curves)):
                arguments = dict(list(curves.items())[panels]), name, ending == "gaps"
                charts.append(report.Chart("draw_curves", page, f"{caption}, by {name}", arguments))
    elif heuristic_gaps(boards):
        page, caption = stem.with_name(f"{stem.name}-gaps"), "The distribution of the gaps"
        charts.append(report.Chart("draw_distribution", page, caption, (boards,)))
    return charts


def _trend(setting: str, curves: Curves) -> list[str]:
    """Return a sentence on what the setting does to the best plan, from end to end."""
    longest = max(curves.values(), key=len, default=[])
    ratios = {
        label: curve[-1][1].best.latency_ms / curve[0][1].best.latency_ms
        for label, curve in curves.items()
        if len(curve) == len(longest) > 1 and curve[0][1].best.latency_ms > 0
    }
    if not ratios:
        return []

    def change(ratio: float) -> str:
        return "nothing" if abs(ratio - 1) <= TOLERANCE else f"{ratio - 1:+.1%}"

    first, last = (setting_text(setting, longest[end][0]) for end in (0, -1))
    text = f"From {first} to {last}, the best plan's latency changes by"
    text += f" {change(statistics.median(ratios.values()))}"
    low, high = min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__)
    if change(ratios[low]) == change(ratios[high]):
        return [f"{text}."]
    extremes = f"{change(ratios[low])} on {low}; {change(ratios[high])} on {high}"
    return [f"{text} in the median ({extremes})."]


def _medians_table(grid: Grid, setting: str) -> Table:
    groups: dict[float | str, list[Scoreboard]] = {}
    for point, board in grid.boards:
        groups.setdefault(point.values[setting], []).append(board)
    methods = list(heuristic_gaps(board for _, board in grid.boards))
    rows = []
    for value, boards in groups.items():
        gaps = heuristic_gaps(boards)
        medians = [gap_text(median_gap(gaps[m])) if m in gaps else "" for m in methods]
        proven = f"{sum(board.proven for board in boards):,} of {len(boards):,}"
        rows.append([value_text(value), proven, *medians])
    return [SETTINGS[setting], "proven", *methods], rows


def _details(grid: Grid) -> list[str]:
    """Return each model's figures, unless they are too many to read."""
    setting = _main_setting(grid)
    boards = [board for _, board in grid.boards]
    if setting is None:
        if not 0 < len(boards) <= _MOST_PANELS:
            return []
        sections = (block for b in boards for block in report.problem_section(b.label, b))
        return ["## Models", markdown.table(*gaps_table(boards)), *sections]
    curves = _curves(grid, setting)
    if not 0 < len(curves) <= _MOST_PANELS:
        return []
    blocks = ["## Gaps on each model"]
    for label, curve in curves.items():
        rows = [replace(board, label=value_text(value)) for value, board in curve]
        table = markdown.table(*gaps_table(rows, SETTINGS[setting]))
        blocks += [f"### {markdown.escape(label)}", table]
    return blocks


def _failures(grid: Grid) -> list[str]:
    rows = [[point.label, cell.method.name, cell.error] for point, cell in grid.failures]
    if not rows:
        return []
    table = markdown.table(["problem", "method", "cause"], rows[:_MOST_FAILURES], text_columns=3)
    rest = "The CSV file lists the rest." if len(rows) > _MOST_FAILURES else ""
    return ["## Failed cells", table, rest]


def _settings(grid: Grid) -> list[tuple[str, str]]:
    study = grid.study
    points: list[Point] = [point for point, _ in grid.points]
    models = list(dict.fromkeys(point.model for point in points))
    sizes = [len(point.problem.graph) for point in points]
    named = ", ".join(models) if len(models) <= _MOST_PANELS else f"{len(models):,} models"
    layers = f"{min(sizes):,} to " * (min(sizes) < max(sizes)) + counted(max(sizes), "layer")
    rows = [("models", f"{named} ({layers})")]
    rows.append(("methods", ", ".join(method.name for method in grid.methods)))
    for setting in study.vary:
        values = dict.fromkeys(point.values[setting] for point in points)
        rows.append((f"varied: {SETTINGS[setting]}", "; ".join(map(value_text, values))))
    described = [settings_rows(point.problem) for point in points]
    for index, (name, text) in enumerate(described[-1]):
        varies = any(other[index][1] != text for other in described)
        rows.append((f"{name}, in the last problem" if varies else name, text))
    if any(isinstance(method, Exact) for method in grid.methods):
        limit = f"{study.time_limit_s:g} s and {counted(study.threads, 'thread')} a problem"
        rows.append(("exact solve", f"{limit}, from the heuristics' plans"))
    return [*rows, ("seed", str(study.seed))]


def _rounded(value: object) -> object:
    """Return a number without the last digits of floating-point noise."""
    return float(f"{value:.10g}") if isinstance(value, float) else value
