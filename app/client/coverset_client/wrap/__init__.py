"""`coverset wrap`: serves a model from the environment that it was made in."""
