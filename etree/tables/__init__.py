"""Read any source into a `Table` of typed, dictionary-encoded columns."""
