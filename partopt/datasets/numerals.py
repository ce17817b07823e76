"""Numbers as people write them: with a decimal point or comma, and thousands set apart."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property

_SPELLINGS = {
    point: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '\u00a0\u2009\u202f\u2019]\d{{3}})++"
        rf"|\d++|(?=[{point}]\d))(?:[{point}]\d*+)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in ((".", ","), (",", "."))
}
_NOT_OF_THE_VALUE = {point: re.compile(rf"[^\d{point}eE+-]") for point in _SPELLINGS}
_SHAPE = str.maketrans("23456789", "1" * 8)
_PLAIN = re.compile(r"\d++(?:\.(?:\d{0,2}|\d{4,}))?|0\.\d{3}", re.ASCII)


def plain_value(cell: str) -> float | None:
    """Return the value of the commonest spellings, which can be read in only one way."""
    return float(cell) if _PLAIN.fullmatch(cell) else None


def readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark that can spell it."""
    return {
        point: float(_NOT_OF_THE_VALUE[point].sub("", cell).replace(",", "."))
        for point, spelling in _SPELLINGS.items()
        if spelling.fullmatch(cell)
    }


class _Evidence:
    """What a column's cells show about its decimal mark. A column with text shows nothing."""

    def __init__(self, cells: Collection[str]) -> None:
        self.proven: set[str] = set()
        """The decimal marks of the cells that have one reading."""
        self.doubtful: set[str] = set()
        """The marks in cells such as `1,500`, which have two."""
        self.fractional: set[str] = set()
        """Those of them that would, as decimal marks, leave a fraction."""
        # Digits differ here only in being zero or not, which leaves few cells to look at.
        cells = set("\n".join(cells).translate(_SHAPE).split("\n"))
        self.ungrouped = any(cell.isdigit() and len(cell) > 3 for cell in cells)
        for cell in cells:
            if not cell or cell.isdigit():
                continue
            if not (values := readings(cell)):
                self.proven = self.doubtful = self.fractional = set()
                return
            if len(values) == 1:
                self.proven.update(values)
            elif values["."] != values[","]:
                self.doubtful.add(mark := min(values, key=values.__getitem__))
                if not values[mark].is_integer():
                    self.fractional.add(mark)


class DecimalMarks:
    """Settles `1.500` and `1,500` by the rest of their column, then of their table."""

    def __init__(
        self,
        cells: Callable[[int], Collection[str]],
        columns: Sequence[int],
        counts: Collection[int],
        separator: str,
    ) -> None:
        """`columns` may hold numbers; `counts` are those that hold whole ones, such as bytes."""
        self._columns, self._counts, self._separator = columns, counts, separator
        self._shown_by = cache(lambda column: _Evidence(cells(column)))
        self.of = cache(self._settle)

    def _settle(self, column: int) -> str | None:
        """Return a column's decimal mark, or `None` if the table leaves it open."""
        if marks := self._shown_by(column).proven or self._proven or self._implied_by_counts:
            return next(iter(marks)) if len(marks) == 1 else None
        if column in self._counts and self._separator != ",":
            return None
        # What is left is custom: semicolons go with decimal commas, other separators with points.
        if self._doubtful == {"."}:
            return "." if self._separator != ";" or self._shown_by(column).ungrouped else None
        return "," if self._doubtful == {","} and self._separator == ";" else None

    @cached_property
    def _proven(self) -> set[str]:
        return {mark for column in self._columns for mark in self._shown_by(column).proven}

    @cached_property
    def _doubtful(self) -> set[str]:
        return {mark for column in self._columns for mark in self._shown_by(column).doubtful}

    @cached_property
    def _implied_by_counts(self) -> set[str]:
        """`1,024` bytes is no fraction, so that comma sets thousands apart."""
        groupers = {mark for column in self._counts for mark in self._shown_by(column).fractional}
        if self._separator == ";":
            return {"," if mark == "." else "." for mark in groupers}
        return {"."} if "," in groupers else set()
