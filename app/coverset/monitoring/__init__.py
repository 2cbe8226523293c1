"""Served rows, their late labels, and what those say of coverage."""
