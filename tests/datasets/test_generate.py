import pytest

from partopt import InputError, generate
from partopt.datasets.generate import FAMILIES


@pytest.mark.parametrize("family", FAMILIES)
def test_every_size_is_exact_connected_and_repeatable(family):
    for count in range(1, 60):
        graph = generate(family, count, seed=count)
        assert len(graph) == count
        assert all(graph.predecessors[1:])
        assert graph == generate(family, count, seed=count) != generate(family, count, seed=0)
        for index, layer in enumerate(graph.layers):
            assert layer.activation_bytes == graph.input_bytes(index) + graph.output_bytes(index)
            assert (layer.weight_bytes > 0) == (layer.kind != "other")


@pytest.mark.parametrize(
    ("family", "widest_join"), [("chain", 1), ("residual", 2), ("inception", 4), ("attention", 8)]
)
def test_shapes(family, widest_join):
    assert max(map(len, generate(family, 300).predecessors)) == widest_join


def test_bad_requests():
    with pytest.raises(InputError, match="did you mean 'residual'"):
        generate("residul", 5)
    with pytest.raises(InputError, match="from 1 to 200,000"):
        generate("chain", 0)
