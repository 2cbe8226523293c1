"""Versions, aliases and blobs, and each process's cache of loaded versions."""
