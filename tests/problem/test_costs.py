"""Each cost rule, on plans priced by hand."""

from dataclasses import replace

import numpy as np
import pytest

from partopt import (
    PRESETS,
    Cluster,
    Costs,
    Gap,
    Graph,
    InputError,
    Layer,
    Link,
    Partition,
    Plan,
    Problem,
    Result,
    Server,
    Tensor,
    evaluate,
    explain,
)
from partopt.problem.graph import MB
from partopt.problem.splitting import expand
from tests.problems import graph_of, random_problem

SGX1 = Costs(entry_ms=0)
BYTE_A_MS = Link(0.008, 5)


def row(name, work, size=0, needs="", weights_mb=0, activation_mb=0, kind=""):
    return Layer(name, work, weights_mb * MB, activation_mb * MB, kind), size, list(needs)


def priced(rows, *partitions, costs=SGX1, cluster=None, cold_start=False, splits=None):
    """A partition is its layers (one letter each, or a tuple), its server and perhaps its mode."""
    cluster = cluster or Cluster((Server(),) * 3, BYTE_A_MS)
    problem = Problem(graph_of(*rows), cluster, costs, cold_start=cold_start)
    parts = tuple(Partition(tuple(layers), *rest) for layers, *rest in partitions)
    return evaluate(problem, Plan(parts, splits or {}))


def latency(*args, **options):
    return pytest.approx(priced(*args, **options).latency_ms)


def test_speed_divides_work_and_each_partition_pays_an_entry():
    rows, cluster = [row("a", 6), row("b", 4)], Cluster((Server(2),))
    assert latency(rows, ("ab", 0), costs=Costs(), cluster=cluster) == 5.005
    assert latency(rows, ("a", 0), ("b", 0), costs=Costs(), cluster=cluster) == 5.01


@pytest.mark.parametrize(
    ("preset", "weights_mb", "penalty"),
    [
        ("sgx1", 83, 1),  # With the 10 MB runtime, exactly the EPC.
        ("sgx1", 83.093, 1.503),  # 1.5 + 3 * 0.001
        ("sgx1", 176, 4.5),  # Twice the EPC: 1.5 + 3 * 1.
        ("sgx1-step", 84, 4.5),
        ("sgx1-step", 362, 5),  # Four times the EPC: 4.5 + 0.25 * (4 - 2).
        ("no-swap", 176, 3),  # 1 + 2 * 1
    ],
)
def test_paging_penalty(preset, weights_mb, penalty):
    costs = replace(PRESETS[preset], entry_ms=0)
    assert latency([row("a", 10, 0, "", weights_mb)], ("a", 0), costs=costs) == 10 * penalty


def test_memory_in_each_mode():
    rows = [row("a", 1, 0, "", 7, 20), row("b", 1, 0, "", 8, 10)]
    assert priced(rows, ("ab", 0)).runs[0].price.memory_mb == pytest.approx(10 + 23 + 15)
    streamed = priced(rows, ("ab", 0, "streamed"))
    assert streamed.runs[0].price.memory_mb == pytest.approx(10 + 23 + 20)


def test_peak_counts_only_tensors_that_wait_inside_the_partition():
    """a's 5 bytes wait through b for c. They are part of c's own activation."""
    layers = [Layer("a", 1, 0, 5), Layer("b", 1, 0, 8), Layer("c", 1, 0, 9), Layer("d", 1, 0, 12)]
    graph = Graph.build(layers, [Tensor(0, 5, (2,))])
    assert graph.peak_bytes([0, 1, 2, 3]) == 8 + 5
    assert graph.peak_bytes([0, 1]) == 8
    assert graph.peak_bytes([1, 2]) == 9
    assert graph.peak_bytes([0, 2, 3]) == 12


def test_running_peaks_are_the_peaks_of_each_run():
    for seed in range(100):
        graph, first = random_problem(seed, layers=20).graph, seed % 5
        expected = [graph.peak_bytes(range(first, last + 1)) for last in range(first, 20)]
        assert list(graph.running_peaks(first)) == pytest.approx(expected)


def test_a_streamed_layer_takes_the_slowest_of_compute_copy_and_check():
    """Checking 4 MB takes 8 ms, and copying it at 0.25 MB/ms 16."""
    rows = [row("a", 3, 0, "", 4), row("b", 10, 0, "", 4)]
    assert latency(rows, ("ab", 0, "streamed")) == 8 + 10
    slow_copy = replace(SGX1, copy_mb_per_ms=0.25)
    assert latency(rows, ("ab", 0, "streamed"), costs=slow_copy) == 16 + 16


def test_one_message_holds_each_tensor_once():
    rows = [row("a", 1, 10), row("b", 1, 20), row("c", 1, 0, "ab"), row("d", 1, 0, "a")]
    assert latency(rows, ("ab", 0), ("cd", 1)) == 2 + 5 + 30 + 2
    assert latency(rows, ("ab", 0), ("cd", 0)) == 4
    # Two messages do not slow each other, and both leave when the partition ends.
    assert latency(rows, ("ab", 0), ("c", 1), ("d", 2)) == 2 + 5 + 30 + 1


def test_links():
    rows = [row("a", 1, 125_000), row("b", 1, 0, "a"), row("c", 1, 0, "b")]
    cluster = Cluster((Server(),) * 3, Link(100, 5), {(0, 2): Link(1000, 2)})
    # 10^6 bits take 10 ms; an empty message still takes its RTT.
    assert latency(rows, ("a", 0), ("b", 1), ("c", 0), cluster=cluster) == 3 + 15 + 5
    assert latency(rows, ("a", 2), ("bc", 0), cluster=cluster) == 3 + 2 + 1


@pytest.mark.parametrize(
    ("costs", "weights_mb", "mode", "switch_ms"),
    [
        (SGX1, 43, "resident", 0),  # 10 + 40 + 43 fits.
        (SGX1, 44, "resident", 40 + 44),
        (SGX1, 44, "streamed", 0),  # 10 + 40 + 20 fits.
        (replace(SGX1, ring_mb=44), 44, "streamed", 40),
        (replace(SGX1, switch="never"), 44, "resident", 0),
        (replace(SGX1, switch="always"), 1, "resident", 50 + 11),
        (replace(SGX1, switch="always", fault_ms=0.03), 1, "streamed", 8.68 * (50 + 30)),
        (replace(SGX1, paging_mb_per_ms=4), 44, "resident", 21),
    ],
)
def test_switches(costs, weights_mb, mode, switch_ms):
    rows = [row("a", 100, 0, "", 40), row("b", 100, 0, "", weights_mb)]
    assert latency(rows, ("a", 0), ("b", 0, mode), costs=costs) == 200 + switch_ms


def test_the_largest_peak_counts_towards_an_overflow():
    """10 + 60 + 1.15 * 20 = 93 fits; the two peaks do not add up."""
    for activation_mb, switch_ms in ((20, 0), (21, 60)):
        rows = [row("a", 1, 0, "", 30, 20), row("b", 1, 0, "", 30, activation_mb)]
        assert latency(rows, ("a", 0), ("b", 0)) == 2 + switch_ms


def test_a_switch_runs_while_the_server_waits():
    """Server 0 switches from 1 to 121, and b's message comes at 1 + 5 + 200 + 5."""
    rows = [row("a", 1, 0, "", 60), row("b", 200, 0, "a"), row("c", 1, 0, "b", 60)]
    assert latency(rows, ("a", 0), ("b", 1), ("c", 0)) == 212


@pytest.mark.parametrize(("kind", "gather"), [("SGXConvBase", 75), ("GEMM", 30), ("dense", 30)])
def test_expansion(kind, gather):
    """Four shards gather 100 * 3/4, or 100 * 2 * 3/4 * 0.2."""
    rows = [
        (Layer("a", 1), 30, []),
        (Layer("v", 64, 80, 200, kind), 100, ["a"]),
        row("z", 1, 0, "v"),
    ]
    costs = Costs(gamma=0.5, alpha=0.5, sync_probability=0.2)
    graph = expand(graph_of(*rows), costs, {"v": 4})
    assert list(graph.position) == ["a", "v#0", "v#1", "v#2", "v#3", "v", "z"]
    assert graph.layers[1] == Layer("v#0", 32, 20, 200 * (0.5 + 0.125), kind)
    assert graph.layers[5] == Layer("v", 0, 0, 100, "Barrier")
    assert graph.successors[0] == dict.fromkeys(range(1, 5), 30)
    assert graph.predecessors[5] == pytest.approx(dict.fromkeys(range(1, 5), gather))
    assert graph.predecessors[6] == {5: 100}


def test_a_shard_holds_at_least_its_inputs():
    rows = [(Layer("a", 1), 150, []), (Layer("v", 1, 0, 200, "Conv"), 50, ["a"])]
    assert expand(graph_of(*rows), Costs(), {"v": 2}).layers[1].activation_bytes == 150


def test_a_split_plan():
    """The far shard gets 10 bytes, works 100 / 2^0.9 ms and sends back 8 / 2 bytes."""
    rows = [row("a", 1, 10), row("v", 100, 8, "a", kind="Conv")]
    plan = ("a", 0), (["v#0"], 0), (["v#1"], 1), ("v", 0)
    assert latency(rows, *plan, splits={"v": 2}) == 1 + 15 + 100 / 2**0.9 + 9


@pytest.mark.parametrize(
    ("weights_mb", "first", "expected"),
    [
        (30, "resident", 60 + 400),  # Both fit, so both load first.
        (50, "resident", 50 + 200 + 100 + 200),  # Only the first loads; then they switch.
        (30, "streamed", 30 + 400),
        (70, "streamed", 200 + 70 + 200),  # 10 + 70 + 20 overflows, and nothing loads first.
    ],
)
def test_a_cold_server_loads_its_weights(weights_mb, first, expected):
    rows = [row("a", 200, 0, "", weights_mb), row("b", 200, 0, "", weights_mb)]
    assert latency(rows, ("a", 0, first), ("b", 0), cold_start=True) == expected + 30.256


def test_a_cold_start_pays_for_each_server_and_each_pair_that_talks():
    rows = [row("a", 1), row("b", 1, 0, "a"), row("c", 1, 0, "b"), row("d", 1)]
    plan = ("a", 0), ("b", 1), ("c", 0), ("d", 2)
    assert latency(rows, *plan, cold_start=True) == 13 + 3 * 30.256 + 80


def test_explain_divides_the_critical_path():
    """a loads for 176 ms, pages 4.5-fold and switches out; b streams 10 MB; x is off the path."""
    rows = [row("a", 10, 0, "", 176), row("b", 5, 7, "a", 10), row("x", 1), row("c", 2, 0, "b")]
    plan = ("a", 0), ("b", 0, "streamed"), ("x", 1), ("c", 1)
    schedule = priced(rows, *plan, costs=Costs(entry_ms=1), cold_start=True)
    breakdown = explain(schedule)
    assert breakdown.critical_path == (0, 1, 3)
    assert breakdown.parts == pytest.approx(
        {
            "compute": 17,
            "paging": 35,
            "streaming": 15,
            "switches": 176 + 3,
            "network": 12,
            "start-up": 176 + 2 * 30.256 + 80,
        }
    )
    assert sum(breakdown.parts.values()) == pytest.approx(schedule.latency_ms)


def test_extreme_values():
    """A microsecond beside an hour, 0.01 Mbps and a terabyte of EPC."""
    rows = [row("a", 1e-3, 1250, "", 500_000), row("b", 3.6e6, 0, "a")]
    cluster = Cluster((Server(1, 2**20),) * 2, Link(0.01, 0))
    schedule = priced(rows, ("a", 0), ("b", 1), cluster=cluster)
    assert schedule.latency_ms == pytest.approx(3_601_000.001, abs=1e-6)


def test_gaps_and_status():
    assert str(Gap.of(120, 100, 80)) == "20.00% to 50.00%"
    assert str(Gap.of(120, 100, 99.995)) == "20.00%"
    assert Gap.of(0, 0, 0) == Gap(0, 0)
    schedule = priced([row("a", 100)], ("a", 0))
    statuses = [Result("m", schedule, 0, bound).status for bound in (99.995, 99.98, None)]
    assert statuses == ["optimal", "feasible", "feasible"]


def test_interchangeable_servers():
    fast = Link(1000, 1)
    servers = (*[Server()] * 5, Server(2))
    assert Cluster(servers, links={(0, 1): fast, (2, 3): fast}).classes == [
        [0, 1],
        [2, 3],
        [4],
        [5],
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Server(0), "speed must be positive"),
        (lambda: Server(1, -1), "EPC .* must be positive"),
        (lambda: Server(10**5000), "over 30 digits"),
        (lambda: Link(0), "bandwidth .* must be positive"),
        (lambda: Link(1, float("nan")), "finite"),
        (lambda: Cluster((Server(),) * 1025), "from 1 to 1,024"),
        (lambda: Cluster(links={(0, 4): Link()}), "from 0 to 3"),
        (lambda: Costs(jump=0.5), "jump must be at least 1"),
        (lambda: Costs(slope=-1), "slope must be at least 0"),
        (lambda: Costs(switch="allways"), "did you mean 'always'"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_numpy_numbers_become_plain_ones():
    link = Link(np.int64(10), np.float32(0.5))
    assert (link, type(link.bandwidth_mbps), type(link.rtt_ms)) == (Link(10, 0.5), int, float)
