import json
import re

import pytest

from tests.conftest import ROOT
from tests.servers import ok


def examples(page):
    """The path and body of each request on a page of the docs."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(r"```http\nPOST (\S+)\n\n(.*?)```", text, re.DOTALL)
    assert found
    return [(path, json.loads(body)) for path, body in found]


@pytest.mark.parametrize(("path", "body"), examples("reference/protocols.md"))
def test_the_examples_run(server, path, body):
    assert "setosa" in json.dumps(ok(server.http.post(path, json=body)))
