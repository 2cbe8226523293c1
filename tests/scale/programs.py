"""PostgreSQL, SeaweedFS, Dask, job workers and the proxy, each on free loopback ports."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from importlib.util import find_spec
from pathlib import Path

import httpx
import psutil

from tests.needs import require
from tests.servers import environment, free_port, wait_for

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"


def program(name):
    folders = [ROOT / ".venv-servers/bin", *Path("/usr/lib/postgresql").glob("*/bin"), "/usr/sbin"]
    search = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return require(shutil.which(name, path=search), name)


def require_module(name):
    require(find_spec(name), name)


class Program:
    """A command with a scratch folder. It is killed on exit, with all that it started."""

    user = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="coverset-test-"))
        self.port = free_port()
        self.command, self.env, self.process = [], dict(os.environ), None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, failure=None, *_):
        self.kill()
        if failure:
            print(f"The log of {type(self).__name__} ends:", self.log()[-3000:], sep="\n")
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                user=self.user,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(self._has_started, self.command[0])
        return self

    def _has_started(self):
        assert self.process.poll() is None, self.log()
        return self.is_ready()

    def is_ready(self):
        with socket.socket() as caller:
            return caller.connect_ex((LOOPBACK, self.port)) == 0

    def log(self):
        return (self.folder / "log").read_text()

    def family(self):
        if self.process is None or self.process.poll() is not None:
            return []
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def send(self, number):
        for process in (family := self.family()):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family

    def pause(self):
        # Twice, for a child that was started in between.
        self.send(signal.SIGSTOP)
        self.send(signal.SIGSTOP)

    def resume(self):
        self.send(signal.SIGCONT)

    def kill(self):
        self.pause()
        family = self.send(signal.SIGKILL)
        wait_for(lambda: not any(map(_is_alive, family)), "the end of a killed program")
        if self.process:
            self.process.wait()


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Postgres(Program):
    def __init__(self):
        require_module("psycopg")
        initdb, postgres = program("initdb"), program("postgres")
        super().__init__()
        password, data = secrets.token_hex(), self.folder / "data"
        self._url = f"postgresql://coverset:{password}@{LOOPBACK}:{self.port}"
        (self.folder / "password").write_text(password)
        if os.geteuid() == 0:
            self.user = "postgres"
            shutil.chown(self.folder, self.user)
        options = ["--username=coverset", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        # A locale that sorts as most hosted databases do, unlike SQLite.
        options += ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        subprocess.run(
            [initdb, *options, data],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )
        self.command = [postgres, "-D", data, "-h", LOOPBACK, "-p", str(self.port), "-k", ""]

    def __exit__(self, *_):
        # Only an orderly end gives its shared memory back.
        self.resume()
        if self.family():
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        super().__exit__()

    def start(self):
        # A killed server leaves this, and its id may since have gone to another process.
        (self.folder / "data/postmaster.pid").unlink(missing_ok=True)
        return super().start()

    def is_ready(self):
        import psycopg

        with contextlib.suppress(psycopg.OperationalError):
            self._run("SELECT 1")
            return True
        return False

    def _run(self, statement):
        import psycopg

        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        name = f"registry_{uuid.uuid4().hex}"
        self._run(f"CREATE DATABASE {name}")
        return f"{self._url}/{name}"


class Seaweed(Program):
    """`aws` holds the variables that lead a client to it, and nowhere else."""

    def __init__(self):
        weed = program("weed")
        super().__init__()
        keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": secrets.token_hex()}
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.aws = {**keys, "AWS_ENDPOINT_URL": self.url, "AWS_REGION": "us-east-1"}
        self.env |= keys
        self.command = [weed, "server", f"-dir={self.folder}", f"-ip={LOOPBACK}", "-s3"]
        self.command += [f"-ip.bind={LOOPBACK}", "-master.telemetry=false", "-s3.port.iceberg=0"]
        self.command += ["-master.volumeSizeLimitMB=1024", "-volume.max=32", "-master.peers=none"]
        self._sockets = []
        for part in ("master", "volume", "filer", "s3"):
            port, grpc_port = self.port if part == "s3" else free_port(), free_port()
            self.command += [f"-{part}.port={port}", f"-{part}.port.grpc={grpc_port}"]
            self._sockets.append(Path(f"/tmp/seaweedfs-{part}-grpc-{grpc_port}.sock"))
        for part in ("filer", "s3"):
            self.command.append(f"-{part}.localSocket={self.folder}/{part}.sock")

    def kill(self):
        super().kill()
        for path in self._sockets:
            path.unlink(missing_ok=True)

    def is_ready(self):
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

        config = {name.lower(): value for name, value in self.aws.items()}
        options = {"allow_http": True, "timeout": "30s"}
        bucket = S3Store(
            "coverset", config=config, client_options=options, retry_config={"max_retries": 0}
        )
        with contextlib.suppress(BaseError, FileNotFoundError):
            # The first write makes the bucket, and others wait until the master is 15 s old.
            return super().is_ready() and all(bucket.put(name, b"ready") for name in "abc")
        return False

    def new_prefix(self):
        return f"s3://coverset/{uuid.uuid4().hex}"


class _Dask(Program):
    def __init__(self, role, *arguments):
        require_module("distributed")
        super().__init__()
        self.env |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self.address = f"tcp://{LOOPBACK}:{self.port}"
        self.command = [sys.executable, "-m", "dask", role, *arguments, f"--host={LOOPBACK}"]
        # Its status pages listen even without the dashboard.
        self.command += ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]


class DaskScheduler(_Dask):
    def __init__(self):
        super().__init__("scheduler")
        self.command.append(f"--port={self.port}")

    def is_ready(self):
        return super().is_ready() and "Scheduler at" in self.log()


class DaskWorker(_Dask):
    def __init__(self, scheduler):
        super().__init__("worker", scheduler.address, "--nthreads=1", "--no-nanny")
        self.command.append(f"--local-directory={self.folder}")

    def is_ready(self):
        return "Registered to" in self.log()


class JobWorker(Program):
    """`coverset worker`. Keyword arguments are settings."""

    def __init__(self, env, **settings):
        super().__init__()
        self.env = environment(**settings) | env
        self.command = [sys.executable, "-m", "coverset", "worker"]

    def is_ready(self):
        return "worker_started" in self.log()


class Proxy(Program):
    """HAProxy, with the configuration that docker-compose.yml gives it."""

    def __init__(self, replicas):
        haproxy = program("haproxy")
        super().__init__()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.env["LISTEN"] = f"{LOOPBACK}:{self.port}"
        for number, replica in enumerate(replicas, 1):
            self.env[f"REPLICA_{number}"] = f"{LOOPBACK}:{replica.port}"
        self.command = [haproxy, "-db", "-f", ROOT / "deploy/haproxy.cfg"]

    def is_ready(self):
        return super().is_ready() and httpx.get(f"{self.url}/readyz").status_code == 200
