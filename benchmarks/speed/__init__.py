"""Speed and memory, measured over HTTP. docs/reference/speed.md has the method and the results."""
