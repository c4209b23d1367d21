"""Exact search over all thresholds, which bounds intervals of cuts instead of building a node for each."""
