"""Convert a `Table` and a `Task` to a `Dataset`: category codes, classes and row weights."""
