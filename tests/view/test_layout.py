import itertools

import pytest

from partopt import Graph, Layer, Tensor, generate
from partopt.reporting.view.layout import SECTION_EDGES, SECTION_LAYERS, lay_out


def graph_with(count, consumers):
    layers = [Layer(f"n{index}", 1) for index in range(count)]
    return Graph.build(layers, [Tensor(i, 1, tuple(consumers(i))) for i in range(count)])


SHAPES = {
    "one layer": graph_with(1, lambda _: ()),
    "disconnected": graph_with(300, lambda _: ()),
    "fork": graph_with(900, lambda i: () if i else range(1, 900)),
    "join": graph_with(900, lambda i: (899,) if i < 899 else ()),
    **{name: generate(name, 700) for name in ("chain", "residual", "inception", "attention")},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_no_two_layers_overlap(shape):
    layout = lay_out(SHAPES[shape])
    assert all(b - a > layout.box_px for a, b in itertools.pairwise(sorted(set(layout.x))))
    points = sorted(zip(layout.x, layout.y, strict=True))
    assert all(x0 != x1 or y1 - y0 >= 29 for (x0, y0), (x1, y1) in itertools.pairwise(points))


@pytest.mark.parametrize("shape", list(SHAPES)[1:])
def test_a_large_graph_has_about_the_shape_of_a_screen(shape):
    layout = lay_out(SHAPES[shape])
    assert 0.9 < (max(layout.x) - min(layout.x)) / (max(layout.y) - min(layout.y)) < 4


def test_branches_stand_side_by_side_between_their_fork_and_join(problem):
    layout = lay_out(problem.graph)
    assert layout.x[0] < layout.x[1] == layout.x[2] < layout.x[3]
    assert layout.y[1] < layout.y[0] == layout.y[3] < layout.y[2]


def test_a_long_chain_is_drawn_in_sections():
    count = 2 * SECTION_LAYERS + 7
    layout = lay_out(generate("chain", count))
    assert [len(section) for section in layout.sections] == [SECTION_LAYERS, SECTION_LAYERS, 7]
    assert len(layout.x) == count


def test_a_dense_graph_is_drawn_in_sections():
    sections = lay_out(graph_with(300, lambda i: range(i + 1, 300))).sections
    assert [layer for section in sections for layer in section] == list(range(300))
    assert all(len(section) * (len(section) - 1) / 2 <= SECTION_EDGES for section in sections)
