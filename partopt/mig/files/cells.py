"""Names and whole numbers in the cells of the MIG tables."""

from partopt.datasets.table import Row, Table


def text(table: Table, row: Row, name: str) -> str:
    """Return a cell that may not be blank."""
    column = table.required(name)
    if not row.cells[column]:
        raise table.error(row, column, "the cell is blank; fill it in.")
    return row.cells[column]


def whole(table: Table, row: Row, name: str, least: int = 0) -> int:
    column = table.required(name)
    value = table.number(row, column)
    if not value.is_integer() or value < least:
        raise table.error(row, column, f"{value:g} is not a whole number of {least} or more.")
    return int(value)


def is_total(table: Table, row: Row, blank: str | None = None) -> bool:
    """Say whether a row is a spreadsheet's total: so named, with nothing in a column of names."""
    named = row.cells[0].casefold().rstrip(":") in ("total", "totals", "sum", "all")
    if blank is None or table.required(blank) == 0:
        return named
    return named and not row.cells[table.required(blank)]
