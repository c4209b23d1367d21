"""Growing the graph: which nodes are open, which splits they get, and which nodes can be skipped."""
