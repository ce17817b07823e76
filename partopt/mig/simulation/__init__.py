"""A seeded discrete-event simulation of a plan serving queries."""
