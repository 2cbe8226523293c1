"""The bodies of requests and of answers."""
