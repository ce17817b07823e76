"""Readers, writers, generators and the bundled models."""
