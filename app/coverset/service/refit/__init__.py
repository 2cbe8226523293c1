"""Refits: checked at once, then run as jobs."""
