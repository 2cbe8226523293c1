"""Writing a scikit-learn model as a skops file, which the server shares with the client."""

from coverset_client.export import *  # noqa: F403
from coverset_client.pickles import *  # noqa: F403
