from tests.monitoring.conftest import *  # noqa: F403
