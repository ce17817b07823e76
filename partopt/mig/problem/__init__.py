"""GPUs, latencies, plans, votes and the evaluator. Nothing here imports a solver."""
