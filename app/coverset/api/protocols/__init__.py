"""The wire formats of other model servers, for callers that already speak them."""
