"""`--solver auto`: decompositions and bounds around CP-SAT (formulations/bounds.md)."""

from partopt.formulations.auto.rounds import solve

__all__ = ["solve"]
