"""The dashboard's page and files."""

from coverset.api.routing import new_router

router = new_router("dashboard")
