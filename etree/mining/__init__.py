"""Runs a task: its searches, validation, conditions and sweeps."""
