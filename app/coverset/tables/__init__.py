"""JSON and files to typed columns."""
