"""Tables on standard output, and progress on standard error."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from partopt.datasets.files import write_atomic
from partopt.datasets.results import to_json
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


def store_and_print(
    args: argparse.Namespace, records: Sequence[dict[str, Any]], print_text: Callable[[], None]
) -> None:
    """Store the records if `-o` was given, and print them as `--json` or as text."""
    stored = to_json(records) if args.json or args.output is not None else ""
    try:
        if args.output is not None:
            write_atomic(args.output, stored)
    finally:  # A full disk must not cost the result.
        if args.json:
            sys.stdout.write(stored)
        else:
            print_text()


def note_interruption() -> None:
    """Say that Ctrl-C cut the results short."""
    print("partopt: interrupted; this is what was found until then.", file=sys.stderr)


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
