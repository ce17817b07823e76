"""Tables on standard output, and progress on standard error."""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from partopt.formulations.incumbent import Progress
from partopt.problem.gap import excess


def printable(text: object) -> str:
    """Return text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    """Print a table. Columns after the text columns align right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(
            Text(name), justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextlib.contextmanager
def live_progress(label: str) -> Iterator[Progress | None]:
    """Yield a callback that shows the best plan and bound, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress

    columns = (
        progress.SpinnerColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(label))

        def show(latency_ms: float, bound_ms: float) -> None:
            figures = f"best {latency_ms:,.2f} ms, bound {bound_ms:,.2f} ms"
            gap = excess(latency_ms, bound_ms)
            bar.update(task, description=f"{printable(label)}: {figures}, gap {gap:.2%}")

        yield show
