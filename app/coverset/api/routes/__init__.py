"""Thin routers over the use cases."""
