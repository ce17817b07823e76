"""Draw plans: a row to a GPU, a box to an instance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from partopt.datasets.files import PathLike
from partopt.mig.problem.plan import Plan
from partopt.mig.problem.problem import Problem
from partopt.reporting.figures import COLOURS, drawing

_MOST_ROWS = 40
_LETTERS_TO_A_SLICE = 13


def draw_layouts(path: PathLike, problem: Problem, plans: Mapping[str, Plan]) -> None:
    """Draw each plan under its title. GPUs that are alike share a row."""
    groups = {title: Counter(plan.gpus) for title, plan in plans.items()}
    heights = [min(len(rows), _MOST_ROWS) for rows in groups.values()]
    slices = problem.gpu.whole.memory_slices
    with drawing(
        path, width_in=8, height_in=0.36 * sum(heights) + 0.6 * len(plans) + 0.3
    ) as figure:
        panels = figure.subplots(len(plans), squeeze=False, height_ratios=heights)[:, 0]
        for axes, (title, rows) in zip(panels, groups.items(), strict=True):
            shown = rows.most_common(_MOST_ROWS)
            for row, (instances, _) in enumerate(shown):
                for instance in instances:
                    width = instance.profile.memory_slices
                    colour = COLOURS[problem.models.index(instance.model) % len(COLOURS)]
                    box = Rectangle((instance.start, row - 0.45), width, 0.9, ec="black", lw=0.5)
                    box.set_facecolor(to_rgba(colour, 0.4))
                    axes.add_patch(box)
                    label = (
                        f"{instance.model[: width * _LETTERS_TO_A_SLICE]}\n{instance.profile.name}"
                    )
                    axes.text(
                        instance.start + width / 2, row, label, ha="center", va="center", size=7
                    )
            more = f" ({len(shown)} of {len(rows)} layouts)" if len(rows) > len(shown) else ""
            axes.set_title(title + more, loc="left")
            axes.set_yticks(
                range(len(shown)), [f"{count} GPU" + "s" * (count > 1) for _, count in shown]
            )
            axes.set(xlim=(0, slices), ylim=(len(shown) - 0.5, -0.5), xticks=range(slices + 1))
        panels[-1].set_xlabel(f"Memory slice of the {problem.gpu.name}")
