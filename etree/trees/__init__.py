"""One fitted tree, and what can be done with it."""
