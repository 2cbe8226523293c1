"""`make generated`: rewrite openapi.json, and the parts of the client that follow from it."""

import subprocess
import sys
from pathlib import Path

import orjson

from coverset.api.app import build_api
from tools.client_source import Schema, answers, flags, options

ROOT = Path(__file__).parents[1]
_CLIENT = Path("app/client/coverset_client")
_MODULES = {"answers.py": answers, "options.py": options, "cli/flags.py": flags}
_HEADER = "# Generated from openapi.json by `make generated`. Do not edit.\n"


def _tidy(source: str, path: Path) -> bytes:
    """Without unused imports, and formatted."""
    code = source.encode()
    for step in (["check", "--fix-only", "--select=F401,I"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", f"--stdin-filename={path}"]
        code = subprocess.check_output(command, input=code, cwd=ROOT)
    return code


def files(document: Schema) -> dict[Path, bytes]:
    """The content of each generated file, by its path in the repository."""
    layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return {Path("openapi.json"): orjson.dumps(document, option=layout)} | {
        _CLIENT / name: _tidy(_HEADER + source(document), _CLIENT / name)
        for name, source in _MODULES.items()
    }


if __name__ == "__main__":
    for path, content in files(build_api().openapi()).items():
        (ROOT / path).write_bytes(content)
