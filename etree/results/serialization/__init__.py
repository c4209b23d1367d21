"""The file format of a saved result."""
