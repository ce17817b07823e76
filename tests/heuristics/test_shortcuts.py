"""Each fast data structure gives what the plain, slow method gives."""

import graphlib
import math
import random
from dataclasses import replace

import pytest

from partopt import PRESETS, Cluster, Graph, Layer, Link, Problem, Server, Tensor, evaluate
from partopt.heuristics import contraction, scheduling, timeline
from partopt.heuristics.dina import dina
from partopt.heuristics.heft import heft
from partopt.heuristics.media import media
from partopt.heuristics.occ import occ
from partopt.problem.evaluator import message_bytes, price_partition
from partopt.problem.graph import MB
from tests.problems import random_problem


def sparse_graph(rng, count):
    """Whole numbers throughout, so that ties are exact."""
    layers = [
        Layer(str(index), rng.choice([0, 1, 3, 8, 40]), rng.choice([0, 0, 4, 30, 100]) * MB)
        for index in range(count)
    ]
    tensors = [
        Tensor(rng.randrange(index), rng.choice([0, 1, 5, 20]), (index,))
        for index in range(1, count)
        for _ in range(rng.choice([0, 1, 1, 2, 3]))
    ]
    return Graph.build(layers, tensors)


def acyclic(edges, home):
    sorter = graphlib.TopologicalSorter()
    for u, v in edges:
        if home[u] != home[v]:
            sorter.add(home[v], home[u])
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return False
    return True


@pytest.mark.parametrize("spacing", [1, 1 << 40])
def test_contraction_refuses_exactly_the_merges_that_form_cycles(monkeypatch, spacing):
    monkeypatch.setattr(contraction._Order, "_SPACING", spacing)
    refused = 0
    for seed in range(60):
        rng = random.Random(seed)
        graph = sparse_graph(rng, 30)
        edges = [(u, v) for u, vs in enumerate(graph.successors) for v in vs]
        parts = contraction.Contraction(graph)
        for u, v in rng.sample(edges, len(edges)):
            home = [parts.find(layer) for layer in range(len(graph))]
            p, q = home[u], home[v]
            if p == q:
                continue
            members = [layer for layer, part in enumerate(home) if part == q]
            assert parts.bytes_between(p, q) == message_bytes(graph, members, home)[p]
            merged = parts.merge(p, q) is not None
            assert merged == acyclic(edges, [p if part == q else part for part in home])
            refused += not merged
            place = {layer: i for i, group in enumerate(parts.groups()) for layer in group}
            assert all(place[a] <= place[b] for a, b in edges)
    assert refused > 100


def test_the_timeline_finds_the_first_slot_that_fits(monkeypatch):
    monkeypatch.setattr(timeline, "_BLOCK", 2)
    rng = random.Random(0)
    for overflows in (False, True):
        line, booked, inserted = timeline.Timeline(), [], 0
        for number in range(400):
            ready, duration = rng.randrange(10 * number + 1), rng.choice([1, 2, 5, 9])
            swaps = rng.choice([(0, 0), (0, 1), (1, 1)])
            swap, opens, expected = swaps[overflows], -math.inf, None
            for other in sorted(booked, key=lambda booking: booking.start_ms):
                start = max(ready, opens + swap)
                if start + duration + swap + other.swap_ms[overflows] <= other.start_ms:
                    expected = start
                    break
                opens = other.end_ms + other.swap_ms[overflows]
            slot = line.slot(ready, duration, swap, overflows)
            assert (slot and slot[0]) == expected
            start = slot[0] if slot else max(ready, line.free_ms[overflows] + swap)
            booked.append(timeline.Booking(number, start, start + duration, swaps))
            if slot:
                line.insert(booked[-1], slot[1])
                inserted += 1
            else:
                line.append(booked[-1])
        assert inserted > 100


def test_screening_servers_changes_no_plan(monkeypatch):
    for seed in range(30):
        rng = random.Random(seed)
        servers = tuple(Server(rng.choice([1, 1, 2]), rng.choice([64, 128])) for _ in range(6))
        cluster = Cluster(servers, Link(0.008, 2), {(0, 3): Link(0.016, 0)})
        costs = replace(PRESETS["no-swap"], switch=rng.choice(["never", "always", "overflow"]))
        problem = Problem(sparse_graph(rng, 60), cluster, costs)
        plans = []
        for threshold in (1, 1000):
            monkeypatch.setattr(scheduling, "SCREEN_FROM", threshold)
            plans.append([heft(problem), heft(problem, streamed=True), media(problem)])
        assert plans[0] == plans[1], seed


@pytest.mark.parametrize("streamed", [True, False])
def test_occ_cuts_as_a_layer_by_layer_walk_does(streamed):
    for seed in range(100):
        problem = random_problem(seed, layers=1 + seed % 30)
        graph, plan = problem.graph, occ(problem, streamed=streamed)
        server = problem.cluster.servers[plan.partitions[0].server]
        runs = [[0]]
        for layer in range(1, len(graph)):
            price = price_partition(graph, problem.costs, [*runs[-1], layer], server, streamed)
            if price.memory_mb > server.epc_mb:
                runs.append([])
            runs[-1].append(layer)
        assert [run.members for run in evaluate(problem, plan).runs] == runs


@pytest.mark.parametrize("streamed", [True, False])
def test_no_swap_improves_on_dina(streamed):
    for seed in range(40):
        problem = random_problem(seed, layers=10, servers=5)
        plan = dina(problem, parts=3, streamed=streamed)
        least_ms = evaluate(problem, plan).latency_ms * (1 - 1e-9)
        for part in plan.partitions:
            for other in range(5):
                swap = {part.server: other, other: part.server}
                moved = [replace(p, server=swap.get(p.server, p.server)) for p in plan.partitions]
                swapped = replace(plan, partitions=tuple(moved))
                assert evaluate(problem, swapped).latency_ms >= least_ms
