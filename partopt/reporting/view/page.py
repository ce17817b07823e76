"""The interactive page: one HTML file that needs no network."""

import html
import json
from collections.abc import Iterable
from importlib import resources
from string import Template

from partopt.datasets.files import PathLike, write_atomic
from partopt.reporting.view.page_data import model_data
from partopt.reporting.view.subjects import Subject, grouped
from partopt.version import __version__

_SCRIPTS = ("text", "models", "colours", "figures", "edges", "graph", "timeline", "tables", "main")


def render_page(*subjects: Subject) -> str:
    """Return a page of graphs and plans. Results for one problem are compared side by side."""
    models = [model_data(subject) for subject in grouped(subjects)]
    return Template(_assets(["page.html"])).substitute(
        title=html.escape(", ".join(dict.fromkeys(model["name"] for model in models))),
        version=__version__,
        style=_assets(["page.css"]),
        # Without its last line, browsers do not look for a source map.
        library=_assets(["vendor/vis-network.min.js"]).partition("//# sourceMappingURL")[0],
        # With no "<", no name can end the script element or open a comment in it.
        data=json.dumps(models, separators=(",", ":")).replace("<", "\\u003c"),
        script=_assets(f"{name}.js" for name in _SCRIPTS),
    )


def write_page(path: PathLike, *subjects: Subject) -> None:
    """Write the page of `render_page` to a file."""
    write_atomic(path, render_page(*subjects).encode(errors="replace"))


def _assets(names: Iterable[str]) -> str:
    folder = resources.files("partopt.reporting.view") / "assets"
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)
