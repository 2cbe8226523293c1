"""Scripts for working on coverset. They are not installed."""
