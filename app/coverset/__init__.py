"""Sets of labels that hold the true one with a promised probability."""

from typing import TYPE_CHECKING

__all__ = ["AsyncClient", "Client"]

if TYPE_CHECKING:
    from coverset.client import AsyncClient, Client
else:

    def __getattr__(name):
        """The server and the commands import this package too, and need no HTTP client."""
        if name not in __all__:
            raise AttributeError(f"module 'coverset' has no attribute {name!r}")
        import coverset_client

        return getattr(coverset_client, name)
