"""`python -m coverset.api.openapi` rewrites openapi.json in the current folder."""

from pathlib import Path

import orjson

from coverset.api.app import build_api


def document() -> bytes:
    return orjson.dumps(
        build_api().openapi(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    )


if __name__ == "__main__":
    Path("openapi.json").write_bytes(document())
