"""The whole problem as a MILP, built with PuLP and solved by HiGHS: formulations/milp.md."""

from partopt.formulations.milp.solver import solve

__all__ = ["solve"]
