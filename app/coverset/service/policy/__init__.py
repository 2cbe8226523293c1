"""What a policy does by itself when labels arrive."""
