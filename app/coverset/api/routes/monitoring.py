"""Late labels, and live coverage."""

from coverset.api.routing import new_router

router = new_router("monitoring")
