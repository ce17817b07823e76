"""What a model of one segment is asked, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple

from partopt.relaxation.compiled import Floats, Ints
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Tables


class Scope(NamedTuple):
    """A segment, what surrounds it, and the time to beat."""

    tables: Tables
    classes: list[list[int]]
    segment: Segment
    entry_ms: Floats
    """When the entry ends, by its server; infinity bars one."""
    exit_ms: Floats
    cutoff_ms: float
    floors: Sequence[tuple[Segment, float]] = ()
    """Bounds already proven on parts of the segment, each from one cut layer to a later one."""


class Effort(NamedTuple):
    """What one run may spend, and how close it must get."""

    seconds: float
    threads: int
    slack_ms: float
    """A bound this far below the time to beat is good enough."""


class Found(NamedTuple):
    """A run's bound, and the rows of its best solution if that beats the cutoff."""

    bound_ms: float
    rows: Ints | None = None
    finished: bool = True
    """More time would not help."""
    argument: str = "load"
    """What gave the bound; `cpsat` if it took the solver."""


def exit_cases(classes: list[list[int]], entry: int | None) -> list[int]:
    """Return one server for each different place that a segment entered on `entry` can end in.

    Fixing the exit makes the tails of every other server hold a message, which bounds far better.
    """
    others = [[server for server in group if server != entry] for group in classes]
    return [*([] if entry is None else [entry]), *(group[0] for group in others if group)]
