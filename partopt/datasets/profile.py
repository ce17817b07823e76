"""The layer profile: a CSV file with a row for each layer."""

import ast
import contextlib
import json
import math
import re
import warnings
from collections.abc import Mapping

from partopt.datasets.files import PathLike, blaming, title_of
from partopt.datasets.table import Row, Table, read_table
from partopt.problem.errors import InputError, unknown_name
from partopt.problem.graph import MAX_EDGES, MAX_LAYERS, Graph, Layer, Tensor, check_edge_count

_NAME = ("name", "LayerName")
_WORK = ("work_ms", "enclave_time_mean")
_OUTPUT = ("output_bytes",)
_DEPENDENCIES = ("dependencies",)
_WEIGHTS = ("weight_bytes", "bias_bytes", "tee_encryption_overhead")
_ACTIVATION = ("activation_bytes",)
_REQUIRED = (_NAME, _WORK, _OUTPUT, _DEPENDENCIES)
_COUNTS = (*_OUTPUT, *_WEIGHTS, *_ACTIVATION)
_TEXT = (*_NAME, *_DEPENDENCIES, "type", "group")
_TOTALS = ("all", "total", "totals", "grand total", "sum", "合计", "总计")
_BRACKETS = ("[]", "()")
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_QUOTED_NAME = re.compile(_QUOTED)
_QUOTED_LIST = re.compile(rf"(?:(?:{_QUOTED})[\s,;]*+)++")
_QUOTES = "'\"\u2018\u2019\u201c\u201d"


def read_profile(path: PathLike) -> Graph:
    """Read a profile. The graph is taken as written, and no bad cell becomes a default."""
    # The one row more is for totals.
    table = read_table(path, _REQUIRED, MAX_LAYERS + 1, _TEXT, _COUNTS)
    name, work, output = table.required(*_NAME), table.required(*_WORK), table.required(*_OUTPUT)
    needs = table.required(*_DEPENDENCIES)
    weights = [column for column in map(table.column, _WEIGHTS) if column is not None]
    activation, kind = table.column(*_ACTIVATION), table.column("type")

    rows = table.rows[:-1] if _ends_in_totals(table) else table.rows
    position = _positions(table, rows, name)
    sizes = [table.number(row, output) for row in rows]
    consumers: list[list[int]] = [[] for _ in rows]
    layers = []
    edges = 0
    for index, row in enumerate(rows):
        try:
            sources = _dependencies(row.cells[needs], position)
            check_edge_count(edges := edges + len(sources))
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
        return Graph.build(layers, tensors, title_of(path))


def _ends_in_totals(table: Table) -> bool:
    """A last row `All` or `Total` is no layer if it has no output, or only adds up the others."""
    if not table.rows:
        return False
    *body, last = table.rows
    label = last.cells[table.required(*_NAME)] or next(filter(None, last.cells))
    if label.casefold().rstrip(":") not in _TOTALS:
        return False
    output, work = table.required(*_OUTPUT), table.required(*_WORK)
    if not last.cells[output]:
        return True
    if len(body) < 2 or last.cells[table.required(*_DEPENDENCIES)]:
        return False

    def adds_up(column: int) -> bool:
        *parts, total = (table.number(row, column) for row in table.rows)
        return math.isclose(total, sum(parts), rel_tol=1e-3)

    return all(adds_up(column) for column in (output, work) if last.cells[column])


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
        if listed and listed != [cell] and all(name in position for name in listed):
            raise InputError(f"{cell!r} is both a layer and a list of layers; write [{cell!r}].")
        return [position[cell]]
    sources = []
    for name in listed:
        found = position.get(name, position.get(name.strip(_QUOTES)))
        if found is None:
            raise unknown_name("layer", name, position)
        sources.append(found)
    return list(dict.fromkeys(sources))


def _listed(cell: str) -> list[str]:
    if len(cell) > MAX_EDGES:
        check_edge_count(max(cell.count(mark) // 2 for mark in _QUOTES + ";,"))
    if cell[0] + cell[-1] in _BRACKETS:
        cell = cell[1:-1].strip()
    if _QUOTED_LIST.fullmatch(cell):
        return [_unquoted(match[0]).strip() for match in _QUOTED_NAME.finditer(cell)]
    return [name for name in map(str.strip, cell.split(";" if ";" in cell else ",")) if name]


def _unquoted(literal: str) -> str:
    """Return the text of a string as JSON or Python writes it."""
    if "\\" in literal:
        with warnings.catch_warnings(action="ignore"):  # About an unknown escape.
            for parse in (json.loads, ast.literal_eval):
                with contextlib.suppress(ValueError, SyntaxError):
                    return str(parse(literal))
    return literal[1:-1]
