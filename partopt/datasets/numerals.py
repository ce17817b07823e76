"""Numbers as people write them: with a decimal point or comma, and thousands set apart."""

import re
from collections.abc import Iterable

_SPELLINGS = {
    point: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '\u00a0\u2009\u202f\u2019]\d{{3}})+"
        rf"|\d++|(?=[{point}]\d))(?:[{point}]\d*+)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in ((".", ","), (",", "."))
}
_NOT_OF_THE_VALUE = {point: re.compile(rf"[^\d{point}eE+-]") for point in _SPELLINGS}
_PLAIN = re.compile(r"\d++(?:\.(?:\d{0,2}|\d{4,}))?", re.ASCII)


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


def proven_marks(column: Iterable[str]) -> set[str]:
    """Return the decimal marks of the cells that have one reading; none if any cell is text."""
    marks: set[str] = set()
    for cell in column:
        if cell and not cell.isdigit():
            found = readings(cell)
            if not found:
                return set()
            if len(found) == 1:
                marks.update(found)
    return marks
