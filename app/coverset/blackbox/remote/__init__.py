"""Models that another server runs, asked for their probabilities over HTTP."""
