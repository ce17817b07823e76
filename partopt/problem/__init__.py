"""The problem and its one evaluator. Imports nothing else of partopt."""
