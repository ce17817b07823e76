"""Each reason for which a graph or a plan is refused."""

import pytest

from partopt import (
    Graph,
    InputError,
    InvalidPlanError,
    Layer,
    Partition,
    Plan,
    Problem,
    Tensor,
    evaluate,
)
from tests.problems import graph_of

CHAIN = graph_of(
    (Layer("in", 1), 1, []),
    (Layer("conv", 1, type="Conv"), 1, ["in"]),
    (Layer("out", 1), 1, ["conv"]),
)
ALL = "in conv out"


@pytest.mark.parametrize(
    ("partitions", "splits", "reason"),
    [
        ([], {}, "'in' is in no partition, nor are 2 more"),
        ([("in conv", 0)], {}, "'out' is in no partition"),
        ([(ALL, 0), ("", 0)], {}, "partition 1 holds no layer"),
        ([(ALL, 0), ("out", 1)], {}, "'out' is listed twice: in partitions 0 and 1"),
        ([("in cnov out", 0)], {}, "unknown layer 'cnov'; did you mean 'conv'"),
        ([(ALL, 4)], {}, "on server 4, but the servers are 0 to 3"),
        ([(ALL, -1)], {}, "on server -1"),
        ([(ALL, 1.0)], {}, "on server 1.0"),
        ([(ALL, 0, "cached")], {}, "not resident or streamed"),
        ([("conv out", 0), ("in", 1)], {}, "its layer 'conv' needs the output of 'in'"),
        ([("in out", 0), ("conv", 1)], {}, "its layer 'out' needs the output of 'conv'"),
        ([(ALL, 0)], {"con": 2}, "splits: unknown layer 'con'"),
        ([(ALL, 0)], {"in": 2}, "only conv and linear"),
        ([(ALL, 0)], {"conv": 1}, "at least 2 shards"),
        ([(ALL, 0)], {"conv": 2.5}, "split 2.5 ways"),
        ([(ALL, 0)], {"conv": 4}, "max_split, which is 3"),
        ([(ALL, 0)], {"conv": 2}, "'conv#0' is in no partition"),
        ([(f"{ALL} conv#0", 0)], {}, "unknown layer 'conv#0'"),
        ([("in conv#0 conv#1", 0), ("conv out", 1)], {"conv": 2}, "holds none of its shards"),
    ],
)
def test_invalid_plans(partitions, splits, reason):
    plan = Plan(tuple(Partition(tuple(text.split()), *rest) for text, *rest in partitions), splits)
    with pytest.raises(InvalidPlanError, match=reason):
        evaluate(Problem(CHAIN, max_split=3), plan)


def test_shards_may_share_a_partition_in_any_order():
    plan = Plan((Partition(("out", "conv", "conv#1", "conv#0", "in"), 0),), {"conv": 2})
    assert evaluate(Problem(CHAIN), plan).latency_ms == pytest.approx(2.005 + 2 / 2**0.9)


def test_canonical_order_takes_the_earliest_ready_row():
    layers = [Layer(name, 1) for name in "abcd"]
    graph = Graph.build(layers, [Tensor(2, 1, (0,)), Tensor(3, 1, (1,))])
    assert list(graph.position) == ["c", "a", "d", "b"]


@pytest.mark.parametrize(
    ("layers", "tensors", "message"),
    [
        ([], [], "no layers"),
        ([Layer("a", 1), Layer("a", 1)], [], "two layers are named 'a'"),
        ([Layer(1, 1)], [], "name must be text"),
        ([Layer("a", -1)], [], "work_ms of layer 'a' must be at least 0"),
        ([Layer("a", float("nan"))], [], "finite"),
        ([Layer("a", 1)], [Tensor(0, -1, ())], "the output of layer 'a'"),
        ([Layer("a", 1)], [Tensor(0, 1, (1,))], "outside 0 to 0"),
        ([Layer("a", 1)], [Tensor(0, 1, (0,))], "cycle: 'a' -> 'a'"),
    ],
)
def test_invalid_graphs(layers, tensors, message):
    with pytest.raises(InputError, match=message):
        Graph.build(layers, tensors)


def test_a_name_may_look_like_a_shard_unless_it_clashes():
    def problem(name, max_split):
        return Problem(
            Graph.build([Layer("c", 1, type="Conv"), Layer(name, 1)], []), max_split=max_split
        )

    for name, max_split in (("c#0", 1), ("c#2", 2), ("c#01", 2), ("d#0", 2), ("c#", 2)):
        assert name in problem(name, max_split).graph.position
    with pytest.raises(InputError, match="name of a shard of 'c'"):
        problem("c#1", 2)


def test_a_run_drops_the_edges_that_cross_its_ends():
    rows = (Layer("a", 1), 1, []), (Layer("b:0", 1), 2, ["a"]), (Layer("c", 1), 3, ["a", "b:0"])
    graph = graph_of(*rows)
    run = graph.named_run("b:0:c")
    assert (list(run.position), run.predecessors) == (["b:0", "c"], [{}, {0: 2}])
    for window, message in (("c:a", "swap them"), ("a", "FIRST:LAST"), ("a:z", "unknown layer")):
        with pytest.raises(InputError, match=message):
            graph.named_run(window)
