import pytest

from partopt import InputError
from partopt.datasets.dot import read_dot


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "g.dot").write_bytes(text.encode())
        graph = read_dot(tmp_path / "g.dot")
        names = list(graph.position)
        edges = [(names[t.producer], names[t.consumers[0]], t.size_bytes) for t in graph.tensors]
        return {layer.name: layer.work_ms for layer in graph.layers}, edges

    return run


@pytest.mark.parametrize(
    "text",
    [
        "digraph { a [Weight=2]; b [Weight=1.5]; a -> b [Weight=30]; }",
        'digraph "x" {\r\n"a"->b[weight="30"]\r\nb[WEIGHT=1.5,Start=9] a[Weight=2e0][x=y]}',
        "// c\rstrict DiGraph G { rankdir=LR /* } */ node [Weight=2] edge [Weight=30]\r"
        "a:out -> b\r# note\ra -> b; b [Weight=1.5, weight=7, label=<<b>x</b>>] }",
        'digraph { graph [Weight=9, t="a\\\n\\"b"] subgraph s { node [Weight=2]; a }\n'
        "b\xa0[Weight=1.5] {a} -> {b} [Weight=3e+1] }",
    ],
)
def test_spellings_of_one_graph(read, text):
    assert read(text) == ({"a": 2, "b": 1.5}, [("a", "b", 30)])


def test_each_edge_is_a_tensor(read):
    _, edges = read("digraph { node [Weight=1] 1 -> 池 -> {x y} [Weight=4]; 1 -> 池 [Weight=5] }")
    assert edges == [("1", "池", 4), ("1", "池", 5), ("池", "x", 4), ("池", "y", 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected 'digraph'"),
        ("graph { a -- b }", "undirected"),
        ("digraph {}", "no layers"),
        ("digraph { a [Weight=1]\n a -> typo [Weight=1] }", "line 2: node 'typo' has no Weight"),
        ("digraph { node [Weight=1] a -> b }", "edge 'a' -> 'b' has no Weight"),
        ('digraph { node [Weight=1] edge [Weight=1] a -> b [Weight=""] }', "must be a number"),
        ("digraph { a [Weight=-1] }", "at least 0"),
        *((f'digraph {{ a [Weight="{w}"] }}', "a number") for w in ("1,5", "1,500", "nan", "1_0")),
        ("digraph { a [Weight=1,5] }", "expected '='"),
        ('digraph {\n a [label="x, Weight=1] }', "line 2: a double quote is never closed"),
        ("digraph { a [Weight=1]", "the end of the file"),
        ("digraph { a [Weight=1] } digraph {}", "expected the end of the file"),
        ("digraph { node [Weight=1] a -> b -> a [Weight=1] }", "cycle"),
        ("digraph" + "{" * 500, "nest deeper"),
    ],
)
def test_errors(read, text, message):
    with pytest.raises(InputError, match=f"g.dot: .*{message}"):
        read(text)


def test_too_many_edges_are_refused_before_they_are_made(read):
    tails, heads = (" ".join(f"{side}{index}" for index in range(1500)) for side in "ab")
    with pytest.raises(InputError, match="more than 2,000,000 edges"):
        read(f"digraph {{ {{{tails}}} -> {{{heads}}} }}")
