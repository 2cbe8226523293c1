"""Admitting an uploaded model."""
