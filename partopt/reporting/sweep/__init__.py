"""Studies: models, methods and settings crossed into cells, run in parallel and reported."""
