"""Lets the gateway answer these protocols' predictions without FastAPI, as it does ours."""

import re
from typing import NamedTuple

from fastapi import Response

from coverset.api.protocols.calls import Reader, answer
from coverset.api.protocols.inference import read_inference
from coverset.api.protocols.invocation import read_invocation
from coverset.api.runtime import Runtime
from coverset.registry.queries import LIVE, NAME_PATTERN

PROTOCOL_ROUTES = ("v2_infer", "v2_version_infer", "invocations")

_NAME = NAME_PATTERN.strip("^$")
_INFER_PATH = re.compile(f"/v2/models/({_NAME})(?:/versions/({_NAME}))?/infer")
_INVOCATIONS_PATH = re.compile(f"/models/({_NAME})/invocations")
_VERSION_QUERY = re.compile(f"(?:version=({_NAME}))?")


class Shortcut(NamedTuple):
    route: str
    read: Reader
    name: str
    selector: str

    async def answer(self, runtime: Runtime, body: bytes, headers: dict[bytes, bytes]) -> Response:
        texts = {key.decode("latin-1"): value.decode("latin-1") for key, value in headers.items()}
        return await answer(self.read, runtime, self.name, self.selector, body, texts)


def find_shortcut(path: str, query: bytes) -> Shortcut | None:
    """For a POST. None leaves it to its route, which also explains a bad address."""
    if not query and (target := _INFER_PATH.fullmatch(path)):
        route = "v2_version_infer" if target[2] else "v2_infer"
        return Shortcut(route, read_inference, target[1], target[2] or LIVE)
    target = _INVOCATIONS_PATH.fullmatch(path)
    if target and (version := _VERSION_QUERY.fullmatch(query.decode("latin-1"))):
        return Shortcut("invocations", read_invocation, target[1], version[1] or LIVE)
    return None
