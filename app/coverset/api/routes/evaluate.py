"""Coverage reports."""

from coverset.api.routing import new_router

router = new_router("calibration")
