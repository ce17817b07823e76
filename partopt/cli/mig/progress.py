"""A progress bar on standard error, if that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial


@contextlib.contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=hidden) as bar:
        yield partial(bar.advance, bar.add_task(label, total=total))
