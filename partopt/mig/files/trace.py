"""Arrival traces: a row to each query, with its time and, if known, its batch size."""

from __future__ import annotations

from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from partopt.datasets.files import PathLike
from partopt.datasets.table import Row, Table, column_key, read_table
from partopt.mig.files.cells import is_total, whole
from partopt.problem.errors import InputError

MAX_ROWS = 2_000_000
_UNIT_MS = {"timestamp": None, "times": 1000.0, "timems": 1.0}
_TIMES = ("timestamp", "time_s", "time_ms")
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


def read_trace(path: PathLike) -> tuple[NDArray[np.float64], NDArray[np.int64] | None]:
    """Return the arrival times in order, in ms from the first, and the batch sizes if given."""
    table = read_table(path, [_TIMES], MAX_ROWS, ["timestamp"], ["batch"])
    column = table.required(*_TIMES)
    unit_ms = _UNIT_MS[column_key(table.header[column])]
    rows = [row for row in table.rows if not is_total(table, row)]
    if unit_ms:
        times = np.array([table.number(row, column) * unit_ms for row in rows])
    else:
        moments = [_moment(table, row, column) for row in rows]
        if len({moment.tzinfo is None for moment in moments}) > 1:
            raise InputError(f"{path}: only some timestamps have a time zone; give all or none.")
        since = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH for moment in moments)
        times = np.array([span.total_seconds() * 1000 for span in since])
    if len(rows) < 2 or times.min() == times.max():
        raise InputError(f"{path}: a trace needs at least two arrivals at different times.")
    order = times.argsort(kind="stable")
    if table.column("batch") is None:
        return times[order] - times.min(), None
    batches = np.array([whole(table, row, "batch", least=1) for row in rows])
    return times[order] - times.min(), batches[order]


def _moment(table: Table, row: Row, column: int) -> datetime:
    cell = row.cells[column]
    try:
        return datetime.fromisoformat(cell if ":" in cell else "")
    except ValueError:
        way_out = "write it as 2023-11-16 18:17:03.98, or give numbers under time_s or time_ms."
        raise table.error(row, column, f"{cell[:40]!r} is no ISO 8601 time; {way_out}") from None
