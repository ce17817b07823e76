"""Task graphs in the DOT language: a node's `Weight` is its work, an edge's its bytes.

The parser is our own because pydot's takes minutes on graphs far below the layer limit.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from partopt.datasets.files import PathLike, blaming, read_text, title_of
from partopt.datasets.numerals import readings
from partopt.problem.errors import InputError, check_number
from partopt.problem.graph import Graph, Layer, Tensor, check_edge_count, check_layer_count

_MAX_DEPTH = 100
_TOKEN = re.compile(
    r"""(?P<blank>[\s\ufeff]+|//[^\r\n]*|\#[^\r\n]*|/\*.*?\*/)
      | "(?P<quoted>(?:[^"\\]++|\\.)*+)"
      | <(?P<html>(?:[^<>]++|<[^<>]*+>)*+)>
      | (?P<mark>->|--|[{}\[\]=;,:])
      | (?P<word>-?[\d.]++[eE][+-]\d+|-?(?:[\w.]++|[^\x00-\x7f\s])++)
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


class _Item(NamedTuple):
    """A node or an edge: where it is first written, and its `Weight` if it has one yet."""

    line: int
    weight: str | None


def read_dot(path: PathLike) -> Graph:
    """Read a task graph. Rows are the nodes in order of first mention; each edge is a tensor."""
    text = read_text(path)
    with blaming(path):
        parser = _Parser(text)
        parser.digraph()
        row = {name: index for index, name in enumerate(parser.nodes)}
        layers = [Layer(n, _weight(f"node {n!r}", item)) for n, item in parser.nodes.items()]
        tensors = [
            Tensor(row[a], _weight(f"edge {a!r} -> {b!r}", item), (row[b],))
            for (a, b, _), item in parser.edges.items()
        ]
        return Graph.build(layers, tensors, title_of(path))


def _weight(what: str, item: _Item) -> float:
    if item.weight is None:
        raise InputError(f"line {item.line}: {what} has no Weight; add [Weight=...].")
    where = f"line {item.line}: the Weight of {what}"
    weight = readings(item.weight.strip()).get(".")
    if weight is None or "," in item.weight:
        raise InputError(f"{where} must be a number such as 1.5, not {item.weight[:40]!r}.")
    check_number(where, weight)
    return weight


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        if kind == "stray" and match[0] == '"':
            raise InputError(f"line {line}: a double quote is never closed.")
        if kind == "quoted":
            yield _Token(kind, re.sub(r"\\\r?\n", "", match[kind]).replace('\\"', '"'), line)
        elif kind != "blank":
            yield _Token(kind, match[kind], line)
        line += match[0].count("\n")
    yield _Token("end", "the end of the file", line)


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = next(self._tokens)
        self._strict = False
        self.nodes: dict[str, _Item] = {}
        self.edges: dict[tuple[str, str, int], _Item] = {}

    def digraph(self) -> None:
        self._strict = self._take("strict")
        if self._at("graph"):
            raise InputError("the graph is undirected; write digraph, with -> for each edge.")
        self._expect("digraph")
        if not self._at("{"):
            self._name()
        self._block({}, 0)
        if self._next.kind != "end":
            raise self._unexpected("the end of the file")

    def _block(self, inherited: dict[str, str], depth: int) -> list[str]:
        """Read `{ ... }` and return the nodes in it."""
        if depth > _MAX_DEPTH:
            raise InputError(f"line {self._next.line}: subgraphs nest deeper than {_MAX_DEPTH}.")
        self._expect("{")
        defaults = dict(inherited)
        names: dict[str, None] = {}
        while not self._take("}"):
            scope = self._next.text.lower()
            if self._take("graph") or self._take("node") or self._take("edge"):
                if (weight := self._weight()) is not None:
                    defaults[scope] = weight
            elif not (self._take(";") or self._take(",")):
                names |= dict.fromkeys(self._statement(defaults, depth))
        return list(names)

    def _statement(self, defaults: dict[str, str], depth: int) -> list[str]:
        line = self._next.line
        groups = [self._endpoints(defaults, depth)]
        while self._take("->"):
            groups.append(self._endpoints(defaults, depth))
        weight = self._weight()
        if len(groups) == 1 and weight is not None:
            self.nodes.update(dict.fromkeys(groups[0], _Item(line, weight)))
        edge_weight = defaults.get("edge") if weight is None else weight
        for tails, heads in itertools.pairwise(groups):
            check_edge_count(len(self.edges) + len(tails) * len(heads))
            for tail in tails:
                for head in heads:
                    key = tail, head, 0 if self._strict else len(self.edges)
                    if weight is not None or key not in self.edges:
                        self.edges[key] = _Item(line, edge_weight)
        return [name for group in groups for name in group]

    def _endpoints(self, defaults: dict[str, str], depth: int) -> list[str]:
        if self._take("subgraph") and not self._at("{"):
            self._name()
        if self._at("{"):
            return self._block(defaults, depth + 1)
        names = []
        while True:
            line, name = self._next.line, self._name()
            if self._take("="):  # An attribute of the graph.
                self._name()
                return []
            while self._take(":"):  # A port.
                self._name()
            names.append(name)
            self.nodes.setdefault(name, _Item(line, defaults.get("node")))
            check_layer_count(len(self.nodes))
            if not self._take(","):
                return names

    def _weight(self) -> str | None:
        """Read any attribute lists. `Weight` wins over `weight`, which Graphviz also uses."""
        found: dict[str, str] = {}
        while self._take("["):
            while not self._take("]"):
                key = self._name()
                self._expect("=")
                value = self._name()
                if key.lower() == "weight":
                    found[key if key == "Weight" else "weight"] = value
                self._take(",")
                self._take(";")
        return found.get("Weight", found.get("weight"))

    def _name(self) -> str:
        if self._next.kind not in ("word", "quoted", "html"):
            raise self._unexpected("a name or a number")
        token, self._next = self._next, next(self._tokens)
        return token.text

    def _at(self, text: str) -> bool:
        return self._next.kind in ("mark", "word") and self._next.text.lower() == text

    def _take(self, text: str) -> bool:
        found = self._at(text)
        if found:
            self._next = next(self._tokens)
        return found

    def _expect(self, text: str) -> None:
        if not self._take(text):
            raise self._unexpected(repr(text))

    def _unexpected(self, wanted: str) -> InputError:
        token = self._next
        found = token.text if token.kind == "end" else repr(token.text[:40])
        return InputError(f"line {token.line}: expected {wanted} but found {found}.")
