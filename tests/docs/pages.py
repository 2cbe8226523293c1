"""Runs a page's examples in order, as its reader would. A block's fence says what happens:

bash, python   run, and must succeed; a page's blocks share variables and a folder
bash fails     run, and must exit with an error or get one from the server
output         must be what the block before it printed, spacing aside
any other      not run: `sh` installs or starts things, and `py` is Python that needs more
"""

import io
import os
import re
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tests.servers import PATIENCE_SECONDS, environment, ok, wait_for

_BLOCK = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_DEFAULT_SERVER = re.compile(r"(?:http://)?(?:localhost|127\.0\.0\.1):8000\b")
_OUT_OF_BOUNDS = re.compile(
    r"https?://|\b(?:localhost|127\.0\.0\.1):\d"
    r"|\b(?:pip install|docker |git clone|coverset (?:serve|worker|migrate))|^make\b",
    re.MULTILINE,
)
_KINDS = ("bash", "bash fails", "python", "output")


@dataclass
class Block:
    kind: str
    code: str
    place: str


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(found[2], textwrap.dedent(found[3]), f"{page.name}:{line}")
        for found in _BLOCK.finditer(text)
        if found[2] in _KINDS and (line := text.count("\n", 0, found.start()) + 1)
    ]


class Reader:
    """Works in the current folder, with `server` in the place of localhost:8000."""

    def __init__(self, server):
        self._server, self._names, self._printed = server, {}, ""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._env = environment(url=server.url) | {"PATH": path}

    def follow(self, block):
        if block.kind == "output":
            shown = f"{block.place} shows other output than:\n{self._printed}"
            assert "".join(self._printed.split()) == "".join(block.code.split()), shown
            return
        stray = _OUT_OF_BOUNDS.search(_DEFAULT_SERVER.sub("", block.code))
        assert not stray, f"{block.place} has {stray[0]!r}. Fence it as `sh` or `py`."
        code = _DEFAULT_SERVER.sub(self._server.url, block.code)
        if block.kind == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(compile(code, block.place, "exec"), self._names)
            self._printed = output.getvalue()
        else:
            self._shell(code, block)
        wait_for(lambda: all(job["finished_at"] for job in self._jobs()), "the jobs")
        assert not [job for job in self._jobs() if job["status"] == "failed"], block.place

    def _jobs(self):
        return ok(self._server.http.get("/jobs"))["jobs"]

    def _refusals(self):
        events = self._server.events()
        return [each for each in events if each["event"] == "request" and each["status"] >= 400]

    def _shell(self, code, block):
        before = len(self._refusals())
        script = f"trap 'env -0 > {Path.cwd()}/.variables' EXIT\n{code}"
        done = subprocess.run(
            ["bash", "-aeuo", "pipefail", "-c", script],
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_SECONDS,
        )
        variables = Path(".variables").read_text().split("\0")[:-1]
        self._env, self._printed = dict(each.split("=", 1) for each in variables), done.stdout
        # curl exits with 0 whatever the status. The server logs a request before it takes the next.
        self._jobs()
        refused = self._refusals()[before:]
        failed = bool(done.returncode or refused)
        story = f"{block.place}\n{code}\n{done.stdout}\n{done.stderr}\n{refused}"
        assert failed == (block.kind == "bash fails"), story
