"""The results of a run: hypotheses, summaries, evaluation and serialization."""
