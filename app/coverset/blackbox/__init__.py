"""Anything that turns rows into class probabilities."""
