"""CSV tables, read as people save them and written so that text stays text."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from partopt.datasets.files import PathLike, read_text, write_atomic
from partopt.datasets.numerals import DecimalMarks, plain_value, readings
from partopt.datasets.records import lines_of, records, split_line
from partopt.problem.errors import LARGEST_NUMBER, InputError, nearest_name
from partopt.problem.graph import MB

MAX_CELLS = 10_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def column_key(header: str) -> str:
    """Return a column's name without the letter case, spaces and underscores that do not count."""
    return re.sub(r"[\s_\-\ufeff]", "", header).casefold()


@dataclass(frozen=True, slots=True)
class Row:
    """The cells of one row, stripped, and its line in the file."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The rows under a header, without blank ones."""

    path: str
    header: list[str]
    rows: list[Row] = field(repr=False)
    separator: str
    text_keys: frozenset[str] = frozenset()
    """Columns of names, where `1.5` says nothing about the file's decimal mark."""
    count_keys: frozenset[str] = frozenset()
    """Columns of whole numbers, where `1,024` is no fraction."""

    def column(self, *names: str) -> int | None:
        """Return the position of the column with one of these names, if there is one."""
        keys = {column_key(name) for name in names}
        found = [index for index, cell in enumerate(self.header) if column_key(cell) in keys]
        if len(found) > 1:
            twins = " and ".join(repr(self.header[index]) for index in found[:2])
            raise InputError(f"{self.path}: columns {twins} mean the same; remove one.")
        return found[0] if found else None

    def required(self, *names: str) -> int:
        """Return the position of a column that must be there."""
        found = self.column(*names)
        if found is None:
            raise InputError(f"{self.path}: no column {names[0]!r}; add it.")
        return found

    def error(self, row: Row, column: int, problem: object) -> InputError:
        """Return an error that names the file, row and column."""
        return InputError(f"{self.path}, row {row.line}, column {self.header[column]!r}: {problem}")

    def number(self, row: Row, column: int) -> float:
        """Return a cell as a finite number that is not negative."""
        cell = row.cells[column]
        value = plain_value(cell)
        if value is None:
            value = self._spelt(row, column)
        if not 0 <= value <= LARGEST_NUMBER:
            raise self.error(row, column, f"{cell[:40]} is not from 0 to {LARGEST_NUMBER:g}.")
        return abs(value)  # Not -0.0.

    def _spelt(self, row: Row, column: int) -> float:
        cell = row.cells[column]
        if not cell:
            raise self.error(row, column, "the cell is blank; write a number.")
        values = readings(cell)
        if not values:
            raise self.error(row, column, f"{cell[:40]!r} is not a finite number.")
        if len(set(values.values())) == 1:
            return values.popitem()[1]
        if (mark := self._marks.of(column)) is not None:
            return values[mark]
        either = " or ".join(f"{value:g}" for value in sorted(values.values()))
        hint = "write it without a thousands separator, or with a fourth decimal."
        raise self.error(row, column, f"{cell!r} could be {either}; {hint}")

    @cached_property
    def _marks(self) -> DecimalMarks:
        keys = list(enumerate(map(column_key, self.header)))
        return DecimalMarks(
            lambda column: [row.cells[column] for row in self.rows],
            [column for column, key in keys if key not in self.text_keys],
            [column for column, key in keys if key in self.count_keys],
            self.separator,
        )


def read_table(
    path: PathLike,
    required: Sequence[Sequence[str]],
    max_rows: int,
    text: Iterable[str] = (),
    counts: Iterable[str] = (),
) -> Table:
    """Read a table whose header has each required column under one of its names.

    The header settles the separator, and whatever stands above it is a title. `text` names the
    columns that hold no quantities, however they look, and `counts` those that hold whole ones.
    """
    name, content = str(path), read_text(path)
    separator, header_line, written = _find_header(name, content, required)
    width = max(index for index, cell in enumerate(written, 1) if cell)
    header = written[:width]
    # A number cut in two by its comma would push the next cell into a column that nobody checks.
    ends_unchecked = all(column_key(header[-1]) not in map(column_key, names) for names in required)
    lines = itertools.islice(lines_of(name, content), header_line, None)
    rows: list[Row] = []
    narrowest, overlong = math.inf, None
    for line, cells in records(name, lines, separator, header_line + 1, width):
        if not any(cells) or cells[:width] == header or _is_comment(cells):
            continue
        if any(cells[len(written) :]) or any(map(str.isdigit, cells[width : width + 1])):
            raise _too_many_cells(name, line, len(cells), width, separator)
        narrowest = min(narrowest, len(cells))
        if ends_unchecked and separator == "," and len(cells) > len(written) and cells[width - 1]:
            pairs = itertools.pairwise(cells)
            if any(a.isdigit() and b.isdigit() for a, b in pairs):
                overlong = max(overlong or (0, 0), (len(cells), line))
        kept = [_unguarded(cell) if cell[:1] == "'" else cell for cell in cells[:width]]
        rows.append(Row(line, kept + [""] * (width - len(kept))))
        if len(rows) > max_rows:
            raise InputError(f"{path}: more than {max_rows:,} rows, which is the limit.")
        if len(rows) * width > MAX_CELLS:
            raise InputError(f"{path}: more than {MAX_CELLS:,} cells, which is the limit.")
    if overlong and overlong[0] > narrowest:
        raise _too_many_cells(name, overlong[1], overlong[0], width, separator)
    return Table(
        name,
        header,
        rows,
        separator,
        frozenset(map(column_key, text)),
        frozenset(map(column_key, counts)),
    )


def _is_comment(cells: list[str]) -> bool:
    """`# Some words`, unless a number beside it shows that it is a name."""
    return cells[0].startswith("# ") and not any(map(readings, cells))


def _too_many_cells(path: str, line: int, count: int, width: int, separator: str) -> InputError:
    return InputError(
        f"{path}, row {line}: {count} cells under {width} columns;"
        f" put double quotes around a cell that holds {separator!r}."
    )


def _find_header(
    path: str, text: str, required: Sequence[Sequence[str]]
) -> tuple[str, int, list[str]]:
    """Return the separator, line and cells of the header."""
    wanted = [{column_key(name) for name in names} for names in required]
    closest: tuple[list[Sequence[str]], list[str]] = (list(required), [])
    top = itertools.islice(lines_of(path, text[:MB]), _HEADER_WITHIN_LINES)
    for line, content in enumerate(top, 1):
        for separator in _SEPARATORS:
            cells = [_unguarded(cell.strip()) for cell in split_line(content, separator)]
            keys = set(map(column_key, set(cells)))
            missing = [
                names for names, any_of in zip(required, wanted, strict=True) if not keys & any_of
            ]
            if not missing:
                return separator, line, cells
            if len(missing) < len(closest[0]):
                closest = missing, cells
    missing, cells = closest
    if not cells:
        needed = ", ".join(names[0] for names in required)
        raise InputError(f"{path}: no header found; it needs the columns {needed}.")
    unused = [cell for cell in cells if not any(column_key(cell) in keys for keys in wanted)]
    near = next(filter(None, (nearest_name(name, unused, 0.7) for name in missing[0])), None)
    way_out = "add it." if near is None else f"add it, or rename {near!r} if that is the one."
    names = " or ".join(map(repr, missing[0]))
    raise InputError(f"{path}: the header has no column {names}; {way_out}")


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file; `None` is a blank.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again.
    """
    lines = []
    for row in itertools.chain([header], rows):
        # Only with its usual line end does `csv` quote a cell that holds a carriage return.
        csv.writer(buffer := io.StringIO()).writerow(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        )
        lines.append(buffer.getvalue().removesuffix("\r\n"))
    write_atomic(path, "\n".join(lines) + "\n")
