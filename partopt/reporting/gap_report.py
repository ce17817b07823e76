"""The Markdown report of every heuristic against the exact result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partopt.datasets.files import PathLike, write_atomic
from partopt.problem.errors import InputError
from partopt.reporting import markdown, report
from partopt.reporting.comparison import Comparison
from partopt.reporting.findings import findings, ranking_table
from partopt.reporting.scores import Scoreboard
from partopt.reporting.wording import gaps_table, model_text, settings_rows

_NOT_MARKDOWN = (".csv", ".html", ".json", ".pdf", ".png", ".svg")


def report_files(path: PathLike, models: int) -> list[Path]:
    """Return the files of a report on so many models: the text, and its charts beside it."""
    if Path(path).suffix.lower() in _NOT_MARKDOWN:
        raise InputError(f"{path}: the report is Markdown; name it FILE.md.")
    blanks = [Scoreboard("", ())] * models
    charts = report.problem_charts(Path(path).with_suffix(""), blanks)
    return [Path(path), *(file for chart in charts for file in chart.paths)]


def scoreboards(comparisons: Sequence[Comparison]) -> list[Scoreboard]:
    """Return the comparisons' scores, numbering models that have the same name."""
    seen: Counter[str] = Counter()
    boards = []
    for board in (comparison.board for comparison in comparisons):
        seen[board.label] += 1
        copy = seen[board.label]
        boards.append(replace(board, label=f"{board.label} ({copy})") if copy > 1 else board)
    return boards


def write_gap_report(
    path: PathLike,
    comparisons: Sequence[Comparison],
    *,
    command: str | None = None,
    notes: Sequence[tuple[str, str]] = (),
) -> None:
    """Write the report, and its charts beside it. `notes` are further rows of its settings."""
    if not comparisons:
        raise InputError("a gap report needs at least one comparison.")
    boards = scoreboards(comparisons)
    charts = report.problem_charts(Path(path).with_suffix(""), boards)
    sentences = findings(boards)
    if any(comparison.interrupted for comparison in comparisons):
        sentences.append("The run was interrupted: this report holds what was found until then.")
    settings = [settings_rows(comparison.problem) for comparison in comparisons]
    common = [row for row in settings[0] if all(row in rows for rows in settings)]
    blocks = [
        "# Gaps to the optimum",
        report.bullets(sentences),
        markdown.table(*gaps_table(boards)),
        *(chart.embedded(Path(path).parent) for chart in charts),
    ]
    if len(boards) > 1:
        blocks += ["## Heuristics", markdown.table(*ranking_table(boards), text_columns=2)]
    blocks.append("## Models")
    for comparison, board, rows in zip(comparisons, boards, settings, strict=True):
        own = "".join(f"; {name}: {text}" for name, text in rows if (name, text) not in common)
        blocks += report.problem_section(model_text(comparison.problem, board.label) + own, board)
    blocks += report.settings_section([*common, *notes], command)
    write_atomic(path, report.document(blocks))
    for chart in charts:
        chart.draw()
