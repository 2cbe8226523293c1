import pytest

pytest.register_assert_rewrite("tests.scale.deployment")

from tests.scale.backends import *  # noqa: E402, F403
from tests.scale.deployment import Deployment  # noqa: E402


# Idle servers poll their databases, so they must not pile up over a long run.
@pytest.fixture(scope="module")
def deployment(tmp_path_factory, postgres, s3):
    with Deployment(tmp_path_factory.mktemp("scale") / "models", postgres, s3) as running:
        yield running
