"""The Open Inference Protocol."""

from coverset.api.routing import new_router

router = new_router("other protocols")
