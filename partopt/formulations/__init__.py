"""Exact formulations and lower bounds; `formulations/` in the repository has the proofs."""
