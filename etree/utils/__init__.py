"""Support code that knows nothing of trees: files, limits, the run monitor and kernel compilation."""
