"""Figures and Markdown reports of MIG plans and simulations."""
