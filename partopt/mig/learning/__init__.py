"""Ensemble selection learnt by reinforcement learning in the simulator."""
