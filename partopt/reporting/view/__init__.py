"""Pictures of graphs and plans: the interactive page, the timeline and the annotated profile."""

from partopt.reporting.view.annotated import write_annotated_profile
from partopt.reporting.view.figure import write_timeline
from partopt.reporting.view.page import render_page, write_page

__all__ = ["render_page", "write_annotated_profile", "write_page", "write_timeline"]
