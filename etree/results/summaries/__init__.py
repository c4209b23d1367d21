"""What the whole sound set looks like: its kinds of trees, its spread, and what its trees have in common."""
