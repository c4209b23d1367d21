"""ETree timed beside its rivals. docs/benchmarks.md has the method and the measurements."""
