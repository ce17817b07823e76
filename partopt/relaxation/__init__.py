"""The layerwise relaxation, which both `search` and the exact solvers stand on.

Each layer runs as its own partition in its cheaper weight mode, and switches are free.
`formulations/bounds.md` proves that no plan beats its optimum.
"""
