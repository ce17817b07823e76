"""The page in headless Chromium, with no network. Any request or console error fails a test."""

import shutil
from dataclasses import replace

import pytest

from partopt import Partition, Plan, Result, evaluate, generate, load, solve
from partopt.reporting.view.layout import SECTION_LAYERS
from partopt.reporting.view.page import write_page

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
BLUE, ORANGE = [0, 114, 178], [230, 159, 0]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 850})
    tab, path, faults = context.new_page(), tmp_path / "page.html", []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r.url))

    def open_page(*subjects):
        write_page(path, *subjects)
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-ready]")
        return tab

    yield open_page
    context.close()
    assert faults == []


def settle(tab):
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def spot(tab, name):
    """Return a point on the screen inside a layer's box, clear of its label."""
    settle(tab)
    return tab.evaluate(
        """(name) => {
            const { network, box } = page.graphView;
            const at = network.getPosition(page.graph.name.indexOf(name));
            const { x, y } = network.canvasToDOM({ x: at.x, y: at.y - 0.4 * box.height });
            const { left, top } = document.querySelector("#graph").getBoundingClientRect();
            return [left + x, top + y];
        }""",
        name,
    )


def colour_of(tab, name):
    return tab.evaluate(
        """([x, y]) => {
            const canvas = document.querySelector("#graph canvas");
            const { left, top } = canvas.getBoundingClientRect();
            const pixel = new OffscreenCanvas(1, 1).getContext("2d");
            pixel.drawImage(canvas, Math.round(left - x), Math.round(top - y));
            return [...pixel.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }""",
        spot(tab, name),
    )


def on_timeline(tab, time_ms, lane, lanes=2):
    settle(tab)
    box = tab.locator("#timeline").bounding_box()
    x = tab.evaluate("(time) => page.timelineView.placer(time)", time_ms)
    return box["x"] + x, box["y"] + box["height"] * (lane + 0.5) / lanes


def drag(tab, x, y, right, down):
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x + right, y + down, steps=8)
    tab.mouse.up()


def test_hover_recolour_and_select_a_partition(show, spread):
    tab = show(spread)
    tab.mouse.move(*spot(tab, "b"))
    for text in ("30.00 ms", "60 MB", "P1 on server 0"):
        expect(tab.locator("#tip")).to_contain_text(text)

    assert [colour_of(tab, name) for name in "ab"] == [BLUE, ORANGE]
    tab.select_option("#colour", "Plan/server")
    assert [colour_of(tab, name) for name in "abcd"] == [BLUE, BLUE, ORANGE, BLUE]
    tab.select_option("#colour", "Profile/flops")
    assert [colour_of(tab, name) for name in "cb"] == [[253, 231, 37], [68, 1, 84]]
    tab.select_option("#colour", "Profile/stage")
    expect(tab.locator("#legend button")).to_have_text(["body", "head", "stem"])

    tab.mouse.click(*on_timeline(tab, 85, lane=0))  # b runs from 70 to 100 ms.
    expect(tab.locator("#details h2")).to_have_text("Partition 1 on server 0")
    expect(tab.locator("#details")).to_contain_text("switch before60.00 ms")
    assert colour_of(tab, "b") == ORANGE
    assert min(colour_of(tab, "c")) > 190

    tab.mouse.click(*spot(tab, "c"))
    expect(tab.locator("#details h2")).to_have_text("c")
    tab.click("#details >> text=/^P2$/")
    expect(tab.locator("#details h2")).to_have_text("Partition 2 on server 1")
    tab.keyboard.press("Escape")
    expect(tab.locator("#details h2")).to_have_text("The plan of spread")


def test_zoom_pan_drag_and_physics(show, spread):
    tab = show(spread.schedule.problem)
    expect(tab.locator("#schedule")).to_be_hidden()
    a, d = spot(tab, "a"), spot(tab, "d")
    drag(tab, *a, 0, 120)
    assert spot(tab, "a")[1] > a[1] + 80
    assert spot(tab, "d") == d
    drag(tab, 60, 160, 120, 0)
    assert spot(tab, "d")[0] > d[0] + 80
    width = spot(tab, "d")[0] - spot(tab, "a")[0]
    tab.mouse.wheel(0, -100)
    settle(tab)
    assert spot(tab, "d")[0] - spot(tab, "a")[0] > width

    tab.select_option("#layout", "physics")
    start = spot(tab, "b")
    assert any(spot(tab, "b") != start for _ in range(50))
    tab.select_option("#layout", "hierarchical")
    assert spot(tab, "a") == pytest.approx(a)


def test_the_timeline_zooms_and_shows_messages_and_memory(show, spread):
    tab = show(spread)
    expect(tab.locator("#memory .lane")).to_have_text(["70 of 93 MB; all 130", "10 of 93 MB"])
    expect(tab.locator("#memory .over")).to_have_count(1)
    x, y = on_timeline(tab, 11, lane=0.5)  # The message to c is half way.
    tab.mouse.move(x, y)
    for _ in range(5):
        tab.mouse.wheel(0, -100)
    settle(tab)
    assert on_timeline(tab, 20, 0)[0] - on_timeline(tab, 10, 0)[0] > 150
    tab.mouse.move(*on_timeline(tab, 11, lane=0.5))
    expect(tab.locator("#tip h2")).to_have_text("Message from P0 to P2")


def test_several_methods_and_models(show, spread, sharded):
    tab = show(replace(spread, lower_bound_ms=100.0), sharded, generate("inception", 30))
    expect(tab.locator(".method[aria-pressed=true]")).to_contain_text("sharded")
    expect(tab.locator("#methods")).to_contain_text("lower bound 100.00 ms")
    tab.mouse.move(*spot(tab, "b#1"))
    expect(tab.locator("#tip")).to_contain_text("30 MB")
    tab.check("#compare")
    lanes = ["server 0", "server 1"]
    expect(tab.locator("#servers .lane")).to_have_text(["spread", *lanes, "sharded", *lanes])
    tab.click(".method:has-text('spread')")
    expect(tab.locator("#details h2")).to_have_text("The plan of spread")
    tab.select_option("#model", label="inception-30-0")
    expect(tab.locator("#settings")).to_have_text("30 layers")
    expect(tab.locator("#methods")).to_be_hidden()
    tab.select_option("#model", label="diamond")
    expect(tab.locator("#methods")).to_be_visible()


def test_names_stay_text(show, odd, odd_names):
    problem = load(odd)
    problem = replace(problem, graph=replace(problem.graph, name="</title><img src=t> 模型"))
    tab = show(replace(solve(problem, "heft"), method="<img src=m>"))
    assert tab.title() == "</title><img src=t> 模型 - partopt"
    expect(tab.locator(".method")).to_contain_text("<img src=m>")
    tab.select_option("#colour", "Profile/<img src=h>")
    assert sorted(tab.locator("#legend button").all_text_contents()) == sorted(odd_names)
    for name in odd_names:
        tab.fill("#search", name)
        tab.keyboard.press("Enter")
        tab.mouse.move(*spot(tab, name))
        expect(tab.locator("#details h2")).to_have_text(name)
        expect(tab.locator("#tip h2")).to_have_text(name)
        assert tab.locator("img, #details b, #tip b").count() == 0


def test_search_reaches_every_section_of_a_large_graph(show):
    graph = generate("attention", SECTION_LAYERS + 50)
    plan = Plan(tuple(Partition((name,), index % 4) for name, index in graph.position.items()))
    tab = show(Result("dealt", evaluate(load(graph), plan), 0.0))
    expect(tab.locator("#section option")).to_have_text(["1 to 2,500", "2,501 to 2,550"])
    name = graph.layers[-1].name
    tab.fill("#search", name)
    tab.keyboard.press("Enter")
    expect(tab.locator("#section")).to_have_value("1")
    tab.mouse.move(*spot(tab, name))
    expect(tab.locator("#tip")).to_contain_text("P2549 on server 1")


def test_bert_large_with_a_partition_for_each_layer(show, shared):
    tab = show(solve(load(shared / "data" / "sgx-profiles" / "bert_large.csv"), "heft"))
    expect(tab.locator("#details")).to_contain_text("partitions1,371")
    tab.mouse.move(*spot(tab, "encoder23_ffn_fc1"))
    expect(tab.locator("#tip h2")).to_have_text("encoder23_ffn_fc1")
    tab.fill("#search", "softmax")
    expect(tab.locator("#found")).to_have_text("384 found")
