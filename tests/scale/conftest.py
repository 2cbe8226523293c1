import pytest

pytest.register_assert_rewrite("tests.scale.deployment")

from tests.scale.backends import *  # noqa: E402, F403
from tests.scale.deployment import Deployment  # noqa: E402


@pytest.fixture(scope="session")
def deployment(tmp_path_factory, postgres, s3):
    with Deployment(tmp_path_factory.mktemp("scale") / "models", postgres, s3) as running:
        yield running
