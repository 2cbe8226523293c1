"""The durable queue of refits, and the worker that runs them."""
