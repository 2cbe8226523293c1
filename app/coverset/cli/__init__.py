"""The `coverset` command."""
