"""From what callers send to typed rows."""
