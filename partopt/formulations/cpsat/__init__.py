"""The CP-SAT formulation of the whole problem; formulations/cpsat.md has its labels."""

from partopt.formulations.cpsat.whole import solve

__all__ = ["solve"]
