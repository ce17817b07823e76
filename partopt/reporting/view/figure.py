"""The timeline as a figure for print."""

from partopt.datasets.files import PathLike
from partopt.problem.errors import InputError
from partopt.problem.result import Result
from partopt.reporting.comparison import Comparison
from partopt.reporting.view.subjects import grouped

MAX_PANELS = 64


def write_timeline(path: PathLike, *subjects: Result | Comparison) -> None:
    """Draw each plan's timeline and memory to a PNG, PDF or SVG file.

    Plans for the same problem share their time axis, but for any that is far slower.
    """
    from partopt.reporting.view.panels import draw_panels  # Matplotlib is slow to import.

    comparisons = [group for group in grouped(subjects) if isinstance(group, Comparison)]
    panels = [(comparison, result) for comparison in comparisons for result in comparison.results]
    check_panels(len(panels))
    draw_panels(path, panels)


def check_panels(count: int) -> None:
    """Refuse a figure with no plan, or with more than can be read."""
    if not 1 <= count <= MAX_PANELS:
        raise InputError(f"a timeline figure holds 1 to {MAX_PANELS} plans, not {count}.")
