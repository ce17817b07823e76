"""Readers and writers of the files that the MIG commands use."""
