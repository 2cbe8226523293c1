from tests.scale.backends import *  # noqa: F403
