import re
from dataclasses import replace

import pytest

from partopt import InputError, Partition, Plan, Result, evaluate, generate, load
from partopt.reporting.view.figure import MAX_PANELS, write_timeline
from partopt.reporting.view.timeline import timeline


def svg_texts(path):
    """Matplotlib draws text as outlines, each after a comment that quotes it."""
    return re.findall("<!-- (.*?) -->", path.read_text(encoding="utf-8"))


def test_only_messages_between_servers_are_transfers(spread):
    """a ends at 10, and 2,000 bytes reach c at 12; c ends at 17, and 1,000 bytes reach d at 18."""
    shown = timeline(spread.schedule)
    assert [(t.sender, t.receiver, t.size_bytes, t.critical) for t in shown.transfers] == [
        (0, 2, 2000, False),
        (2, 3, 1000, False),
    ]
    assert [t.arrival_ms for t in shown.transfers] == pytest.approx([12, 18], abs=0.02)
    assert shown.breakdown.critical_path == (0, 1, 3)


def test_a_message_that_holds_up_the_end_is_critical(problem):
    plan = Plan((Partition(("a", "b"), 0), Partition(("c", "d"), 1)))
    assert [t.critical for t in timeline(evaluate(problem, plan)).transfers] == [True]


def test_a_lane_has_its_largest_partition_and_its_whole_share(spread):
    """Server 0 holds 10 MB of runtime and two partitions of 60 MB."""
    lanes = timeline(spread.schedule).lanes
    assert [lane.label for lane in lanes] == ["server 0", "server 1"]
    assert lanes[0][3:] == pytest.approx((93, 70, 130), abs=0.01)


@pytest.mark.parametrize(("suffix", "magic"), [(".png", b"\x89PNG"), (".PDF", b"%PDF")])
def test_formats(spread, tmp_path, suffix, magic):
    write_timeline(tmp_path / f"t{suffix}", spread)
    assert (tmp_path / f"t{suffix}").read_bytes().startswith(magic)


def test_the_figure_gives_each_plan_its_gap_and_lists_only_what_it_draws(problem, spread, tmp_path):
    """Together in 130 MB: 65 ms * (1.5 + 3 * (130 / 93 - 1)) = 175 ms, which 240 exceeds by 37%."""
    whole = evaluate(problem, Plan((Partition(tuple("abcd"), 0),)))
    write_timeline(tmp_path / "t.svg", spread, Result("whole", whole, 0.0, whole.latency_ms))
    texts = svg_texts(tmp_path / "t.svg")
    titles = [text for text in texts if text.startswith("diamond")]
    assert re.fullmatch(r"diamond, spread: 240\.0\d ms, gap 37\.\d\d%, 4 partitions", titles[0])
    assert re.fullmatch(r"diamond, whole: 175\.\d\d ms, optimal, 1 partition", titles[1])
    assert {"paging", "switch", "message", "critical path", "lower bound", "EPC"} <= set(texts)
    assert not {"streamed", "start-up"} & set(texts)


@pytest.mark.filterwarnings("ignore:Glyph")  # This machine may have no Chinese font.
def test_names_stay_text(spread, tmp_path):
    names = ["$x_$", "=1+1", "a|b", "卷积", "<img src=x>"]
    write_timeline(tmp_path / "t.svg", *(replace(spread, method=name) for name in names))
    titles = [text for text in svg_texts(tmp_path / "t.svg") if text.startswith("diamond")]
    assert [title[9:].partition(":")[0] for title in titles] == [*names[:4], "&lt;img src=x&gt;"]


@pytest.mark.filterwarnings("error")
def test_many_servers_and_no_work_still_draw(diamond, tmp_path):
    graph = generate("chain", 200)
    plan = Plan(tuple(Partition((name,), index) for name, index in graph.position.items()))
    wide = Result("wide", evaluate(load(graph, servers=200), plan), 0.0)
    diamond.write_text("name,work_ms,output_bytes,dependencies\na,0,0,\n")
    idle = evaluate(load(diamond, costs="no-swap"), Plan((Partition(("a",), 0),)))
    write_timeline(tmp_path / "t.svg", wide, Result("idle", idle, 0.0))
    texts = svg_texts(tmp_path / "t.svg")
    assert "diamond, idle: 0.00 ms, 1 partition" in texts
    assert 10 < sum(text.startswith("server") for text in texts) <= 25


def test_too_many_plans_are_refused(spread, tmp_path):
    with pytest.raises(InputError, match="holds 1 to 64 plans, not 65"):
        write_timeline(tmp_path / "t.png", *[spread] * (MAX_PANELS + 1))
