"""What a test needs of the machine."""

import os

import pytest


def require(found, what):
    """`found`, if it is true. Without it the test skips, except in CI, which installs it all."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"This needs {what}.")
    return found
