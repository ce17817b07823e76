"""The parts that the gap report and a study's report have in common."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partopt.methods import available_threads
from partopt.reporting import markdown
from partopt.reporting.scores import Scoreboard
from partopt.reporting.wording import breakdown_table, counted, results_table, verdict
from partopt.version import __version__

PANELS_PER_CHART = 12
GAP_DEFINITION = (
    "A gap is `latency / optimum - 1`, with every plan priced by the same evaluator. A plan"
    " counts as optimal within 0.01% of a proven lower bound. Where none is, the gap is an"
    " interval: from the excess over the best plan of all methods to the excess over the bound."
)
GAPS_CAPTION = "Each heuristic's gap, in percent; the optimum is at 0"
BREAKDOWN_CAPTION = "Each plan's latency by cause, against the best plan and the bound"


@dataclass(frozen=True)
class Chart:
    """A figure that is yet to be drawn, by a function of `charts`, as a PNG and a PDF file."""

    function: str
    stem: Path
    caption: str
    arguments: tuple[Any, ...]

    @property
    def paths(self) -> list[Path]:
        """The PNG file, then the PDF file."""
        return chart_paths(self.stem)

    def draw(self) -> None:
        """Write both files."""
        from partopt.reporting import charts

        getattr(charts, self.function)(self.paths, *self.arguments)

    def embedded(self, folder: Path) -> str:
        """Return the picture and its caption, for a report in `folder`."""
        png, pdf = (markdown.url(path.relative_to(folder)) for path in self.paths)
        caption = markdown.escape(self.caption)
        return f"![{caption}]({png})\n\n*{caption}* ([PDF]({pdf}))."


def chart_paths(stem: Path) -> list[Path]:
    """Return the files of a chart."""
    return [stem.with_name(stem.name + suffix) for suffix in (".png", ".pdf")]


def paged(stem: Path, count: int) -> list[tuple[Path, slice]]:
    """Return a stem for each chart that `count` panels need, and the panels that it takes."""
    return [
        (
            stem.with_name(f"{stem.name}-{page + 1}") if page else stem,
            slice(first, first + PANELS_PER_CHART),
        )
        for page, first in enumerate(range(0, count, PANELS_PER_CHART))
    ]


def problem_charts(stem: Path, boards: Sequence[Scoreboard]) -> list[Chart]:
    """Return the charts of problems taken one by one: the gaps, then where the time goes."""
    return [
        Chart(function, page, caption, (boards[panels],))
        for function, ending, caption in (
            ("draw_gaps", "chart", GAPS_CAPTION),
            ("draw_breakdown", "time", BREAKDOWN_CAPTION),
        )
        for page, panels in paged(stem.with_name(f"{stem.name}-{ending}"), len(boards))
    ]


def bullets(sentences: Iterable[str]) -> str:
    """Return plain sentences as a list."""
    return "\n".join(f"- {markdown.escape(sentence)}" for sentence in sentences)


def problem_section(title: str, board: Scoreboard) -> list[str]:
    """Return the blocks on one problem: its optimum, each method's figures and its time."""
    arguments = [f"{s.bound_argument}" for s in board.scores if s.lower_bound_ms]
    source = f" The bound's argument: {', '.join(arguments)}." if arguments else ""
    return [
        f"### {markdown.escape(title)}",
        markdown.escape(verdict(board) + source),
        markdown.table(*results_table(board), text_columns=2),
        markdown.table(*breakdown_table(board.scores)),
    ]


def settings_section(rows: Iterable[tuple[str, str]], command: str | None) -> list[str]:
    """Return the blocks that say how to make the report again."""
    machine = f"{platform.machine()}, {counted(available_threads(), 'core')}"
    made = f"partopt {__version__}, Python {platform.python_version()}, {machine}"
    blocks = [
        "## Settings",
        markdown.table(["setting", "value"], [*rows, ("made with", made)], text_columns=2),
        GAP_DEFINITION,
    ]
    return blocks + (["To remake this report:", markdown.code_block(command)] if command else [])


def document(blocks: Iterable[str]) -> str:
    """Return blocks as the text of a Markdown file."""
    return "\n\n".join(block for block in blocks if block) + "\n"
