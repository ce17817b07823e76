"""CSV tables, read as people save them and written so that text stays text."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from partopt.datasets.files import MAX_FILE_MB, PathLike, read_text, write_atomic
from partopt.problem.errors import LARGEST_NUMBER, InputError
from partopt.problem.graph import MB

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SPELLINGS = {
    point: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '\u00a0\u202f\u2019]\d{{3}})+|\d+|(?=[{point}]\d))"
        rf"(?:[{point}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in ((".", ","), (",", "."))
}


def column_key(header: str) -> str:
    """Return a column's name without the letter case, spaces and underscores that do not count."""
    return re.sub(r"[\s_\-]", "", header).casefold()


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
        if not cell:
            raise self.error(row, column, "the cell is blank; write a number.")
        readings = {".": float(cell)} if cell.isascii() and cell.isdigit() else _readings(cell)
        if len(set(readings.values())) > 1:
            if self._decimal_mark is None:
                either = " or ".join(f"{value:g}" for value in readings.values())
                hint = "write it without a thousands separator, or with a fourth decimal."
                raise self.error(row, column, f"{cell!r} could be {either}; {hint}")
            readings = {self._decimal_mark: readings[self._decimal_mark]}
        if not readings:
            raise self.error(row, column, f"{cell[:40]!r} is not a finite number.")
        value = next(iter(readings.values()))
        if not 0 <= value <= LARGEST_NUMBER:
            raise self.error(row, column, f"{cell[:40]} is not from 0 to {LARGEST_NUMBER:g}.")
        return value

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the file's unambiguous numbers use; it settles `1.234` and `1,234`."""
        commas = False
        marks: set[str] = set()
        for column in zip(*(row.cells for row in self.rows), strict=True):
            # A column of names or lists may hold a stray "1,2" that is no number at all.
            if all(
                _SPELLINGS["."].fullmatch(c) or _SPELLINGS[","].fullmatch(c) for c in column if c
            ):
                for readings in (_readings(cell) for cell in column if not cell.isdigit()):
                    marks.update(readings if len(readings) == 1 else ())
                commas = commas or any("," in cell for cell in column)
        if not marks and not commas and self.separator != ";":
            return "."
        return marks.pop() if len(marks) == 1 else None


def _readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark that can spell it."""
    return {
        point: float(re.sub(rf"[^\d{point}eE+-]", "", cell).replace(",", "."))
        for point, spelling in _SPELLINGS.items()
        if spelling.fullmatch(cell)
    }


def read_table(path: PathLike, required: Sequence[Sequence[str]], max_rows: int) -> Table:
    """Read a table whose header has each required column under one of its names.

    The header settles the separator, and whatever stands above it is a title.
    """
    text = read_text(path)
    csv.field_size_limit(MAX_FILE_MB * MB)
    separator, header_line, header = _find_header(str(path), text, required)
    lines = itertools.islice(io.StringIO(text, newline=""), header_line, None)
    rows = []
    for line, cells in _records(str(path), lines, separator, header_line):
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {line}: {len(cells)} cells under {len(header)} columns;"
                f" put double quotes around a cell that holds {separator!r}."
            )
        rows.append(Row(line, cells[: len(header)] + [""] * (len(header) - len(cells))))
        if len(rows) > max_rows:
            raise InputError(f"{path}: more than {max_rows:,} rows, which is the limit.")
    return Table(str(path), header, rows, separator)


def _records(
    path: str, lines: Iterable[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, [_unguarded(cell.strip()) for cell in cells]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: {error}.") from None


def _find_header(
    path: str, text: str, required: Sequence[Sequence[str]]
) -> tuple[str, int, list[str]]:
    """Return the separator, line and cells of the header."""
    wanted = [{column_key(name) for name in names} for names in required]
    closest: tuple[list[Sequence[str]], list[str]] = (list(required), [])
    top = itertools.islice(io.StringIO(text[:MB], newline=""), _HEADER_WITHIN_LINES)
    for line, content in enumerate(top, 1):
        for separator in _SEPARATORS:
            _, cells = next(_records(path, [content], separator, line - 1))
            keys = set(map(column_key, cells))
            missing = [
                names for names, any_of in zip(required, wanted, strict=True) if not keys & any_of
            ]
            if not missing:
                while not cells[-1]:
                    cells.pop()
                return separator, line, cells
            if len(missing) < len(closest[0]):
                closest = missing, cells
    missing, cells = closest
    if not cells:
        needed = ", ".join(names[0] for names in required)
        raise InputError(f"{path}: no header found; it needs the columns {needed}.")
    raise InputError(
        f"{path}: the header has no column {' or '.join(map(repr, missing[0]))}; add it."
    )


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file; `None` is a blank.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again.
    """
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in itertools.chain([header], rows)
    )
    write_atomic(path, buffer.getvalue())
