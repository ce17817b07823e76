"""The style of every figure, and saving one."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure

from partopt.datasets.files import PathLike, replacing
from partopt.problem.errors import unknown_name

# Okabe and Ito's colours. Pair them with the markers or hatches, so that grey prints read too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#555555")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
HATCHES = ("", "///", "...", "xxx", "\\\\\\", "---", "+++", "ooo")

_UNDATED: dict[str, dict[str, Any]] = {
    ".png": {},
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
}
_CJK_FONTS = ("Noto Sans CJK", "Source Han Sans", "WenQuanYi", "Microsoft YaHei", "PingFang")


@functools.cache
def _fonts() -> list[str]:
    installed = sorted({font.name for font in font_manager.fontManager.ttflist})
    return ["DejaVu Sans", *[name for name in installed if name.startswith(_CJK_FONTS)][:1]]


def check_figure_path(path: PathLike) -> None:
    """Refuse a file name that is not that of a PNG, PDF or SVG file."""
    if Path(path).suffix.lower() not in _UNDATED:
        raise unknown_name("picture format", Path(path).suffix, _UNDATED)


@contextlib.contextmanager
def drawing(*paths: PathLike, width_in: float, height_in: float) -> Iterator[Figure]:
    """Yield a figure to draw on, then save it to each path. `$` in a label is only a dollar."""
    for path in paths:
        check_figure_path(path)
    style: dict[Any, Any] = {
        "font.family": _fonts(),
        "font.size": 9,
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#dddddd",
        "legend.frameon": False,
        "hatch.linewidth": 0.5,
        "svg.hashsalt": "partopt",
    }
    with mpl.rc_context(style):
        figure = Figure(figsize=(width_in, height_in), dpi=130, layout="constrained")
        yield figure
        for path in paths:
            with replacing(path) as draft:
                figure.savefig(draft, metadata=_UNDATED[Path(path).suffix.lower()])
