"""Exact CP-SAT formulations; `formulations/mig.md` has the mathematics."""
