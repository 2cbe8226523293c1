"""Sets of labels that hold the true one with a promised probability."""

from typing import TYPE_CHECKING

__all__ = ["Client"]

if TYPE_CHECKING:
    from coverset.client import Client
else:

    def __getattr__(name):
        """The server and the commands import this package too, and need no HTTP client."""
        if name != "Client":
            raise AttributeError(f"module 'coverset' has no attribute {name!r}")
        from coverset.client import Client

        return Client
