"""Loaded versions, and the sets that they give."""
