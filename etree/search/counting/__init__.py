"""From nodes to their category × class histograms and pair counts. No later stage reads a row."""
