"""Rows in JSON."""
