"""The errors and warnings, which the server shares with the client."""

from coverset_client.errors import *  # noqa: F403
