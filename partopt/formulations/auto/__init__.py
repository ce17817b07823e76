"""`--solver auto`: bounds and decompositions around the CP-SAT model; see formulations/bounds.md."""

from partopt.formulations.auto.rounds import solve

__all__ = ["solve"]
