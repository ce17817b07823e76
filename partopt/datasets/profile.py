"""The layer profile: a CSV file with a row for each layer."""

import ast
import math
import warnings
from collections.abc import Mapping
from pathlib import Path

from partopt.datasets.files import PathLike, blaming
from partopt.datasets.table import Row, Table, read_table
from partopt.problem.errors import InputError, unknown_name
from partopt.problem.graph import MAX_LAYERS, Graph, Layer, Tensor

_NAME = ("name", "LayerName")
_WORK = ("work_ms", "enclave_time_mean")
_OUTPUT = ("output_bytes",)
_DEPENDENCIES = ("dependencies",)
_WEIGHTS = ("weight_bytes", "bias_bytes", "tee_encryption_overhead")


def read_profile(path: PathLike) -> Graph:
    """Read a profile. The graph is taken as written, and no bad cell becomes a default."""
    table = read_table(path, (_NAME, _WORK, _OUTPUT, _DEPENDENCIES), MAX_LAYERS + 1)
    name, work, output = table.required(*_NAME), table.required(*_WORK), table.required(*_OUTPUT)
    needs = table.required(*_DEPENDENCIES)
    weights = [column for column in map(table.column, _WEIGHTS) if column is not None]
    activation, kind = table.column("activation_bytes"), table.column("type")

    rows = table.rows[:-1] if _ends_in_totals(table) else table.rows
    position = _positions(table, rows, name)
    sizes = [table.number(row, output) for row in rows]
    consumers: list[list[int]] = [[] for _ in rows]
    layers = []
    for index, row in enumerate(rows):
        try:
            sources = _dependencies(row.cells[needs], position)
        except InputError as error:
            raise table.error(row, needs, error) from None
        for source in sources:
            consumers[source].append(index)
        if activation is None:
            activation_bytes = sum(sizes[source] for source in sources) + sizes[index]
        else:
            activation_bytes = table.number(row, activation)
        layers.append(
            Layer(
                row.cells[name],
                table.number(row, work),
                sum(table.number(row, column) for column in weights),
                activation_bytes,
                "" if kind is None else row.cells[kind],
                dict(zip(table.header, row.cells, strict=True)),
            )
        )
    tensors = [Tensor(index, size, tuple(consumers[index])) for index, size in enumerate(sizes)]
    with blaming(path):
        return Graph.build(layers, tensors, Path(path).stem)


def _ends_in_totals(table: Table) -> bool:
    """A last row `All` or `Total` is no layer if it has no output, or only adds up the others."""
    if not table.rows:
        return False
    *body, last = table.rows
    label = last.cells[table.required(*_NAME)] or next(filter(None, last.cells))
    if label.casefold().rstrip(":") not in ("all", "total", "totals"):
        return False
    columns = table.required(*_OUTPUT), table.required(*_WORK)
    if not last.cells[columns[0]]:
        return True
    if len(body) < 2 or last.cells[table.required(*_DEPENDENCIES)]:
        return False
    return all(
        math.isclose(table.number(last, c), sum(table.number(row, c) for row in body), rel_tol=1e-3)
        for c in columns
        if last.cells[c]
    )


def _positions(table: Table, rows: list[Row], column: int) -> dict[str, int]:
    position: dict[str, int] = {}
    for index, row in enumerate(rows):
        name = row.cells[column]
        if not name:
            raise table.error(row, column, "the cell is blank; name the layer.")
        if name in position:
            first = rows[position[name]].line
            raise table.error(row, column, f"{name!r} is also the name in row {first}; rename one.")
        position[name] = index
    return position


def _dependencies(cell: str, position: Mapping[str, int]) -> list[int]:
    """Return the distinct rows that a cell names, as a list, `a;b`, `a, b` or one name."""
    if cell in ("", "[]"):
        return []
    listed = _listed(cell)
    if cell in position:
        if listed != [cell] and listed and all(name in position for name in listed):
            raise InputError(f"{cell!r} is both a layer and a list of layers; write [{cell!r}].")
        return [position[cell]]
    for name in listed:
        if name not in position:
            raise unknown_name("layer", name, position)
    return [position[name] for name in dict.fromkeys(listed)]


def _listed(cell: str) -> list[str]:
    if cell[0] == "[" and cell[-1] == "]":
        cell = cell[1:-1].strip()
        if cell.startswith(("'", '"')):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return [str(name).strip() for name in ast.literal_eval(f"[{cell}]")]
            except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
                pass  # Quoted by hand: the plain reading below finds the names or the error.
    names = (name.strip() for name in cell.split(";" if ";" in cell else ","))
    return [name for name in names if name]
