"""Speed and memory, measured over HTTP. docs/speed.md has the method and the results."""
