"""Sets of labels that hold the true one with a promised probability."""
