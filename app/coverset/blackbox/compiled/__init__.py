"""Fitted scikit-learn models as flat programs, and the engine that runs them."""
