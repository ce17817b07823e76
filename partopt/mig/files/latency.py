"""Latency tables: a row to each model, instance size and batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from partopt.datasets.bundled import data_dir
from partopt.datasets.files import PathLike
from partopt.datasets.table import Row, Table, read_table, write_table
from partopt.mig.files.cells import is_total, text, whole
from partopt.mig.problem.gpus import Gpu, Profile, find_gpu
from partopt.mig.problem.latency import LatencyTable
from partopt.problem.errors import InputError, unknown_name

MAX_ROWS = 200_000
_STATUSES = ("ok", "oom", "missing")
_REQUIRED = ("model", "profile", "batch", "latency_ms")
_TEXT = ("model", "gpu", "profile", "status", "flag", "source")

Cell = tuple[str, Profile, int, float | None]
"""A model, an instance size, a batch and its latency in ms: `None` if memory ran out."""


def bundled_latencies() -> Path:
    return data_dir() / "mig" / "a100_estimate.csv"


def read_latencies(*paths: PathLike, gpu: str | None = None) -> LatencyTable:
    """Read one GPU's rows from tables, by default the bundled estimate, without flagged ones."""
    columns = [[name] for name in _REQUIRED]
    tables = [
        read_table(path, columns, MAX_ROWS, _TEXT, ("batch", "slices"))
        for path in paths or [bundled_latencies()]
    ]
    named = None if gpu is None else find_gpu(gpu)
    rows = [
        (table, row, _gpu(table, row, named))
        for table in tables
        for row in table.rows
        if not is_total(table, row, "profile")
    ]
    found = {on.name: on for _, _, on in rows}
    if not rows or (named and named.name not in found):
        which = f" for the {named.name}" if named else ""
        raise InputError(f"{tables[0].path}: no rows{which}; measure them with 'mig profile'.")
    if named is None and len(found) > 1:
        raise InputError(f"{tables[0].path}: rows for {' and '.join(found)}; choose with --gpu.")
    chosen = named or rows[0][2]
    return _collect(chosen, [(table, row) for table, row, on in rows if on is chosen])


def write_latencies(path: PathLike, gpu: Gpu, cells: Iterable[Cell], source: str) -> None:
    header = [
        "model",
        "gpu",
        "profile",
        "slices",
        "batch",
        "latency_ms",
        "status",
        "flag",
        "source",
    ]
    rows = [
        [
            model,
            gpu.name,
            p.name,
            p.slices,
            batch,
            ms and f"{ms:.4f}",
            "ok" if ms else "oom",
            "",
            source,
        ]
        for model, p, batch, ms in cells
    ]
    write_table(path, header, rows)


def _collect(gpu: Gpu, rows: Sequence[tuple[Table, Row]]) -> LatencyTable:
    cells: dict[str, dict[str, dict[int, float]]] = {}
    seen: dict[tuple[str, str, int], float | None] = {}
    for table, row in rows:
        model, batch = text(table, row, "model"), whole(table, row, "batch", least=1)
        profile, latency_ms = _profile(table, row, gpu), _latency_ms(table, row)
        by_profile = cells.setdefault(model, {})
        if _optional(table, row, "flag"):
            continue
        if seen.setdefault((model, profile, batch), latency_ms) != latency_ms:
            twice = f"{model!r} on {profile} at batch {batch} already has another value; keep one."
            raise table.error(row, table.required("latency_ms"), twice)
        if latency_ms is not None:
            by_profile.setdefault(profile, {})[batch] = latency_ms
    sources = sorted({_optional(table, row, "source") for table, row in rows} - {""})
    return LatencyTable(gpu, cells, "; ".join(sources))


def _optional(table: Table, row: Row, name: str) -> str:
    column = table.column(name)
    return "" if column is None else row.cells[column]


def _gpu(table: Table, row: Row, named: Gpu | None) -> Gpu:
    if table.column("gpu") is None:
        if named is None:
            raise InputError(f"{table.path}: no column 'gpu'; add it, or give --gpu.")
        return named
    name = text(table, row, "gpu")
    try:
        return find_gpu(name)
    except InputError as error:
        raise table.error(row, table.required("gpu"), error) from None


def _profile(table: Table, row: Row, gpu: Gpu) -> str:
    name = text(table, row, "profile").lower()
    try:
        profile = gpu.profile(name)
    except InputError as error:
        raise table.error(row, table.required("profile"), error) from None
    if _optional(table, row, "slices") and whole(table, row, "slices") != profile.slices:
        raise table.error(row, table.required("slices"), f"{name} has {profile.slices}.")
    return name


def _latency_ms(table: Table, row: Row) -> float | None:
    status = _optional(table, row, "status").lower() or "ok"
    if status not in _STATUSES:
        raise table.error(row, table.required("status"), unknown_name("status", status, _STATUSES))
    column = table.required("latency_ms")
    if status != "ok" or not row.cells[column]:
        return None
    latency_ms = table.number(row, column)
    if not 1e-3 <= latency_ms <= 1e7:
        raise table.error(row, column, "a latency is 0.001 to 1e7 ms; mark a failed run 'oom'.")
    return latency_ms
