"""Cases worked by hand. Unless they say otherwise, nothing pages and a byte takes 1 ms."""

from dataclasses import replace

import pytest

from partopt import PRESETS, Cluster, InputError, Layer, Link, Problem, Server, evaluate
from partopt.heuristics.dina import dina
from partopt.heuristics.estimates import typical_link, typical_server
from partopt.heuristics.heft import heft
from partopt.heuristics.hpa import CostSurface, choose_splits, hpa
from partopt.heuristics.media import media, partition, select_edges
from partopt.heuristics.occ import occ
from partopt.problem.graph import MB
from tests.enumeration import optimum
from tests.problems import graph_of

PLAIN = replace(PRESETS["no-swap"], gamma=1.0)
BYTE_A_MS = Link(0.008, 0)


def row(name, work, size=0, needs="", weights_mb=0, activation_mb=0, kind=""):
    return Layer(name, work, weights_mb * MB, activation_mb * MB, kind), size, list(needs)


def problem_of(*rows, speeds=(1, 1), costs=PLAIN, link=BYTE_A_MS):
    return Problem(graph_of(*rows), Cluster(tuple(map(Server, speeds)), link), costs)


def layout(plan):
    return [("".join(p.layers), p.server) for p in plan.partitions]


SLOW_CHAIN = problem_of(row("a", 4, 10), row("b", 3, 0, "a"))
TWINS = problem_of(row("a", 10), row("b", 10))
FORK = problem_of(row("s", 1, 1), row("a", 10, 0, "s"), row("b", 10, 0, "s"))
JOIN = problem_of(row("a", 2, 10), row("b", 2, 10), row("c", 1, 0, "ab"))
HEAVY_CHAIN = problem_of(
    row("a", 100, 1, "", 60), row("b", 100, 0, "a", 60), costs=replace(PRESETS["sgx1"], entry_ms=0)
)


@pytest.mark.parametrize(
    ("heuristic", "problem", "latency_ms", "optimum_ms"),
    [
        # One server takes 4 + 3; a cut adds the 10 ms message.
        (occ, SLOW_CHAIN, 7, 7),
        # OCC never uses the second server: 10 + 10 against 10.
        (occ, TWINS, 20, 10),
        # Each half of the work gets a server, and no message is needed.
        (dina, TWINS, 10, 10),
        # 4 reaches the share of 3.5, so DINA cuts: 4 + 10 + 3.
        (dina, SLOW_CHAIN, 17, 7),
        # Merged, 120 MB pages: 200 * (1.5 + 3 * 27/93) = 474 > 100 + 1 + 100. On the same server
        # b would wait 60 + 60 for the switch, and streaming it takes 60 / 0.5 = 120.
        (media, HEAVY_CHAIN, 201, 201),
        # s and a merge, so b's input leaves only at 11: 11 + 10. Apart, b ends at 1 + 1 + 10.
        (media, FORK, 21, 12),
        # Shards of 200 ms are too long to merge. They run side by side, and one sends 2 / 2 bytes.
        (hpa, problem_of(row("v", 400, 2, kind="Conv")), 201, 201),
        # A shard of 50 ms merges with the barrier, and so waits for the other: 50 + 50, not 50 + 1.
        (hpa, problem_of(row("v", 100, 2, kind="Conv")), 100, 51),
        # a follows s on server 0 and ends at 11; b ends at 1 + 1 + 10 on server 1.
        (heft, FORK, 12, 12),
        # b ends sooner on server 1, and then c waits for a message: 2 + 10 + 1, not 2 + 2 + 1.
        (heft, JOIN, 13, 5),
    ],
)
def test_latency_against_the_optimum(heuristic, problem, latency_ms, optimum_ms):
    assert evaluate(problem, heuristic(problem)).latency_ms == pytest.approx(latency_ms)
    assert optimum(problem) == pytest.approx(optimum_ms)


def test_occ_cuts_where_a_waiting_tensor_fills_the_epc():
    """10 + 20 + 1.15 * 40 = 76 MB fits; with c, a's 20 MB waits through b: 99 MB."""
    rows = (
        row("a", 1, 20 * MB, "", 0, 20),
        row("b", 1, 0, "", 0, 40),
        row("c", 1, 0, "ab", 0, 20),
        row("d", 1, 0, "c", 0, 200),
        row("e", 1, 0, "d"),
    )
    plan = occ(problem_of(*rows, speeds=(1, 2, 2)))
    assert layout(plan) == [("ab", 1), ("c", 1), ("d", 1), ("e", 1)]
    assert all(p.streamed for p in plan.partitions)


def test_dina_shares_work_by_speed():
    """Of 8 ms on speeds 3 and 1, the first part closes at 6."""
    problem = problem_of(*(row(name, 2) for name in "abcd"), speeds=(3, 1))
    assert layout(dina(problem)) == [("abc", 0), ("d", 1)]
    assert layout(dina(problem, parts=9)) == layout(dina(problem))
    assert layout(dina(problem, parts=1)) == [("abcd", 0)]
    with pytest.raises(InputError, match="parts"):
        dina(problem, parts=0)


@pytest.mark.parametrize("streamed", [False, True])
def test_dina_swaps_with_idle_servers_and_between_parts(streamed):
    """a (30) and b (10) in a chain: 30 + 10, then 30 / 4 + 10, then 30 / 4 + 10 / 2."""
    rows = row("a", 30), row("b", 10, 0, "a")
    idle = problem_of(*rows, speeds=(1, 1, 2, 4))
    assert layout(dina(idle, streamed=streamed)) == [("a", 3), ("b", 2)]
    assert layout(dina(idle, swap_matching=False)) == [("a", 0), ("b", 1)]
    busy = problem_of(*rows, speeds=(1, 2))
    assert layout(dina(busy, streamed=streamed)) == [("a", 1), ("b", 0)]


def test_media_protects_forks_and_joins():
    graph = graph_of(row("s", 1), row("a", 1, 0, "s"), row("b", 1, 0, "s"), row("t", 1, 0, "ab"))
    assert select_edges(graph, True) == select_edges(graph, False) == [(0, 1), (1, 3)]
    # t lies two levels below a and b, where fork protection does not look.
    uneven = graph_of(*(row(name, 1) for name in "abx"), row("y", 1, 0, "x"), row("t", 1, 0, "aby"))
    assert select_edges(uneven, True) == [(0, 4), (2, 3)]
    assert select_edges(uneven, False) == [(0, 4), (1, 4), (2, 3)]


def test_media_refuses_a_merge_that_forms_a_cycle():
    """With t, the partition of s and a would both feed b and need it."""
    problem = problem_of(
        row("s", 1), row("a", 1, 0, "s"), row("b", 1, 0, "s"), row("t", 1, 0, "ab")
    )
    assert partition(problem, problem.graph, True) == [[0, 1], [2], [3]]


@pytest.mark.parametrize(("size", "groups"), [(12, [[0, 1]]), (11, [[0], [1]])])
def test_media_pages_only_if_that_beats_the_message(size, groups):
    """Merged, 120 MB takes 20 * (1 + 2 * 27/93) = 31.6 ms; apart, 20 ms and the message."""
    problem = problem_of(row("a", 10, size, "", 60), row("b", 10, 0, "a", 60))
    assert partition(problem, problem.graph, True) == groups


def test_media_leaves_an_oversized_layer_alone():
    problem = problem_of(row("a", 1, 999, "", 94), row("b", 1, 0, "a"))
    assert partition(problem, problem.graph, True) == [[0], [1]]


def test_hpa_estimates():
    """At k = 2: 20.67 / 2^0.9 + 0.5 * (5 + 24) = 25.58."""
    layer = row("v", 20.67, 1_500_000, kind="Linear")
    problem = problem_of(layer, speeds=(1,) * 8, costs=PRESETS["sgx1"], link=Link(500, 5))
    estimates = [CostSurface(problem).estimate_ms(0, degree) for degree in (1, 2, 4, 8)]
    assert estimates == pytest.approx([20.67, 25.58, 26.44, 26.68], abs=0.005)


@pytest.mark.parametrize(
    ("size", "splits"),
    [
        (0, {"v": 4}),  # 100, 50, 33.3, 25.
        (92, {"v": 3}),  # 100, 96, 94.67, 94: 3 is within 1% of the best.
        (95, {}),  # 96.25 at best, which saves under 5%.
    ],
)
def test_hpa_takes_the_smallest_degree_that_pays(size, splits):
    problem = problem_of(row("v", 100, size, kind="Conv"), speeds=(1,) * 4)
    assert choose_splits(problem, 0.05, 0.01, 1000) == splits
    assert choose_splits(replace(problem, max_split=1), 0.05, 0.01, 1000) == {}


def test_hpa_falls_back_on_occ():
    """Resident, 500 MB pages 9.97-fold; streamed, it takes 500 / 0.5 ms."""
    problem = problem_of(row("v", 200, 0, "", 500))
    assert hpa(problem) == occ(problem)
    assert evaluate(problem, hpa(problem)).latency_ms == pytest.approx(1000)


def test_heft_inserts_into_an_idle_slot():
    """b waits on server 1 until 5 + 1; x, ranked last, fits before it, or else follows a."""
    problem = problem_of(row("s", 5, 1), row("a", 10, 0, "s"), row("b", 10, 0, "s"), row("x", 4))
    assert evaluate(problem, heft(problem)).latency_ms == 16
    assert evaluate(problem, heft(problem, insertion=False)).latency_ms == 19


@pytest.mark.parametrize(("work", "inserted"), [(30, True), (31, False)])
def test_an_insertion_must_fit_its_switch(work, inserted):
    """Each switch takes 10 + 10 ms. b starts at 50 on server 1, so x must end by 30."""
    rows = row("s", 50), row("a", 99, 0, "s"), row("b", 99, 0, "s"), row("x", work)
    problem = problem_of(*rows, speeds=(1, 1), costs=replace(PLAIN, switch="always"))
    order = [name for name, _ in layout(heft(problem))]
    assert order.index("x") == (0 if inserted else 3)


def test_estimates_on_an_unequal_cluster():
    servers = (Server(1, 93), Server(2, 64), Server(6, 128))
    cluster = Cluster(servers, Link(100, 1), {(0, 2): Link(1000, 4)})
    assert typical_server(cluster) == Server(3, 64)
    assert typical_link(cluster) == Link(400, 2)
