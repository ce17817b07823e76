"""How long a page takes to write and to open. Needs playwright, and chromium on PATH.

Usage: python -m benchmarks.view [MODEL...]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from partopt import Graph, Partition, Plan, Result, evaluate, generate, load
from partopt.problem.graph import MB
from partopt.reporting.markdown import table
from partopt.reporting.view.page import write_page

_NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def _dealt(graph: Graph) -> Result:
    """Return the busiest timeline: a partition for each layer, dealt out to four servers."""
    plan = Plan(tuple(Partition((name,), index % 4) for name, index in graph.position.items()))
    return Result("dealt", evaluate(load(graph), plan), 0.0)


def _row(browser: Browser, graph: Graph, path: Path) -> list[str]:
    result = _dealt(graph)
    tab = browser.new_page(offline=True, viewport={"width": 1440, "height": 860})
    started = time.perf_counter()
    write_page(path, result)
    written = time.perf_counter()
    tab.goto(path.as_uri())
    tab.wait_for_selector("body[data-ready]", timeout=120_000)
    tab.evaluate(_NEXT_FRAME)
    opened = time.perf_counter()
    tab.select_option("#colour", "Layer/work")
    tab.evaluate(_NEXT_FRAME)
    seconds = written - started, opened - written, time.perf_counter() - opened
    tab.close()
    size = f"{path.stat().st_size / MB:.1f}"
    return [graph.name, f"{len(graph):,}", size, *(f"{value:.2f}" for value in seconds)]


def main() -> None:
    """Print a row for each model, and for two large generated ones."""
    graphs = [load(model).graph for model in sys.argv[1:] or ["resnet50", "bert_large"]]
    graphs += [generate("attention", layers) for layers in (10_000, 100_000)]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        rows = [_row(browser, graph, Path(folder) / "page.html") for graph in graphs]
    print(table(["model", "layers", "page (MB)", "write (s)", "open (s)", "recolour (s)"], rows))


if __name__ == "__main__":
    main()
