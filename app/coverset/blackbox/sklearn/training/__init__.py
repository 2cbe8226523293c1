"""Fitting the models of a refit."""
