"""Cutting CSV text into records, without letting a stray quote or comma hide a cell or a row."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from partopt.datasets.numerals import readings
from partopt.problem.errors import InputError
from partopt.problem.graph import MB

MAX_LINES = 3_000_000  # A spreadsheet may save a million blank rows under the data.
MAX_ROW_CELLS = 1_000_000
MAX_ROW_MB = 32
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|.+")


def lines_of(path: str, text: str) -> Iterator[str]:
    """Return the lines with their ends, one at a time, so that the text is not copied."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{path}: more than {MAX_LINES:,} lines, which is the limit.")
    return (match[0] for match in _LINE.finditer(text))


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of one line, whatever follows it."""
    csv.field_size_limit(MAX_ROW_MB * MB)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def records(
    path: str, lines: Iterable[str], separator: str, first_line: int, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and stripped cells of each record of a table `width` cells wide."""
    held: list[str] = []
    number = first_line

    def feed() -> Iterator[str]:
        marks = length = 0
        for line in lines:
            marks = line.count(separator) + (marks if held else 0)
            length = len(line) + (length if held else 0)
            if marks > MAX_ROW_CELLS or length > MAX_ROW_MB * MB:
                limit = f"the limit of {MAX_ROW_CELLS:,} cells and {MAX_ROW_MB} MB"
                hint = "; is a double quote left open?" if held else "."
                raise InputError(f"{path}, row {number}: the row is past {limit}{hint}")
            held.append(line)
            yield line

    csv.field_size_limit(MAX_ROW_MB * MB)
    for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
        if len(held) > 1 and _swallows_rows(held, separator, width):
            raise InputError(
                f"{path}, row {number}: a double quote opens a cell that runs on into"
                f" row {number + 1}; close or remove the quote."
            )
        if len(cells) > width and "[" in held[0]:
            cells = _with_lists_joined(cells, separator)
        yield number, list(map(str.strip, cells)) if any(cells) else []
        number += len(held)
        held.clear()


def _swallows_rows(lines: list[str], separator: str, width: int) -> bool:
    """A cell may hold line breaks, if its quote closes properly and they start no whole row."""
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return any(line.strip() for line in lines[1:])
    inside = (line.split(separator) for line in lines[1:])
    return lines[0].count(separator) > 1 and any(
        len(cells) >= width and any(readings(cell.strip()) for cell in cells) for cells in inside
    )


def _with_lists_joined(cells: list[str], separator: str) -> list[str]:
    """Put together each `[a, b]` that was typed without double quotes around it."""
    starts = []
    opened = None
    for index, cell in enumerate(map(str.strip, cells)):
        starts.append(index)
        if cell.startswith("["):
            opened = len(starts)
        if cell.endswith("]") and opened is not None:
            del starts[opened:]
            opened = None
    return [separator.join(cells[a:b]) for a, b in itertools.pairwise([*starts, len(cells)])]
