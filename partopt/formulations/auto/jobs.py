"""Work that is handed to a core for a slice of time."""

from collections.abc import Callable, Hashable
from typing import NamedTuple


class Job(NamedTuple):
    """One attempt. A job that comes back under the same key gets a longer slice."""

    key: Hashable
    run: Callable[[float, int], bool]
    """Given seconds and threads, returns whether more time would not help."""
    weight: int = 1
    """How many jobs' worth of time it deserves."""
    least_s: float = 0.05
    """The shortest slice that has a fair chance."""
