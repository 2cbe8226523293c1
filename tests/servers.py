"""Real servers on loopback, started as users start them."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

import httpx

PATIENCE_SECONDS = 120


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def problem(response, status, code):
    """The detail of an error that is as expected."""
    body = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (body["status"], body["code"]) == (status, code), body
    return body["detail"]


def environment(**settings):
    """This process's environment, with these settings as the only `COVERSET_*` ones."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("COVERSET_")}
    # Without bytecode, every process would compile the package again.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    settings = {"fit_niceness": 0, **settings}
    return inherited | {f"COVERSET_{key.upper()}": str(value) for key, value in settings.items()}


class Server:
    """`coverset serve` on the models folder `folder`. Keyword arguments are settings."""

    def __init__(self, folder, *, workers=1, key=None, prefix=(), env=None, **settings):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_file = folder.parent / f"{folder.name}-{self.port}.log"
        self._env = environment(**settings) | (env or {})
        self._command = [*prefix, sys.executable, "-m", "coverset", "serve"]
        self._command += [f"--port={self.port}", f"--models={folder}", f"--workers={workers}"]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE_SECONDS)
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self, wait=True):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._env, stdout=log, stderr=log, start_new_session=True
            )
        if wait:
            wait_for(self.is_ready, "the server")
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log()
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/readyz").status_code == 200
        return False

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(PATIENCE_SECONDS)
            finally:
                self.kill()

    def kill(self):
        """SIGKILL the server and every process that it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def log(self):
        return self.log_file.read_text()

    def events(self):
        return [json.loads(line) for line in self.log().splitlines() if line.startswith("{")]

    def post(self, name, route, version=None, **body):
        query = {} if version is None else {"version": version}
        return self.http.post(f"/models/{name}/{route}", json=body, params=query)

    def post_file(self, name, route, data, version=None, **fields):
        query = {} if version is None else {"version": version}
        files = {"file": ("rows.csv", data)}
        return self.http.post(
            f"/models/{name}/{route}/file", files=files, data=fields, params=query
        )

    def job(self, job_id):
        return ok(self.http.get(f"/jobs/{job_id}"))

    def ended(self, response):
        """The job that a refit started, once it has ended in any way."""
        job_id = ok(response, 202)["id"]
        return wait_for(lambda: (job := self.job(job_id))["finished_at"] and job, "a job")

    def refitted(self, response):
        """The version that a refit made."""
        job = self.ended(response)
        assert job["status"] == "succeeded", job
        return ok(self.http.get(f"/models/{job['model']}/versions/{job['version']}"))
