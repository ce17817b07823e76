"""Make the latency and prediction tables from real networks. Needs the ``torch`` extra."""
