"""Output formats: terminal text, CSV, JSON, exports, plots and the report."""
