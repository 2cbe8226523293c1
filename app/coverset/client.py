"""The Python client, which is also a distribution of its own."""

from coverset_client import *  # noqa: F403
