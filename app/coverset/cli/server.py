"""Starting the server's processes."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec

from pydantic import ValidationError

from coverset.errors import CoversetError
from coverset.logs import configure_logs
from coverset.processes import follow_parent
from coverset.settings import Settings

_DRAIN_SECONDS = 30
_WORKER_EXIT_SECONDS = 10
_WORKER_RESTART_SECONDS = 0.5


@contextmanager
def _starting() -> Iterator[Settings]:
    """Give the settings, and turn a fault in them or in the registry into a one-line exit."""
    # Cores are shared out by process. These must be set before NumPy is imported.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    try:
        settings = Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        sys.exit(f"COVERSET_{str(fault['loc'][0]).upper()}: {fault['msg']}.")
    if (settings.database_url or "").startswith("postgres") and not settings.blob_url:
        sys.exit(
            "With PostgreSQL, set COVERSET_BLOB_URL too, to s3://BUCKET/PREFIX or to a folder "
            "that every machine shares, as file:///FOLDER."
        )
    configure_logs(settings.log_level)
    try:
        yield settings
    except (CoversetError, OSError) as error:
        sys.exit(str(error))


def _check_cluster(settings: Settings) -> None:
    if settings.dask_address is None:
        return
    if find_spec("distributed") is None:
        sys.exit("COVERSET_DASK_ADDRESS needs Dask. Run: pip install 'coverset[dask]'")
    if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d+", settings.dask_address):
        sys.exit("COVERSET_DASK_ADDRESS must look like tcp://HOST:8786.")


def _prepare_registry(settings: Settings) -> None:
    from coverset.api.access import is_loopback
    from coverset.registry.keys import make_first_key
    from coverset.registry.registry import Registry

    with closing(Registry(settings)) as registry:
        if is_loopback(settings.host) or settings.admin_keys:
            return
        if key := make_first_key(registry.database):
            print(f"Admin key, shown only this once: {key}", flush=True)


@contextmanager
def _job_worker() -> Iterator[None]:
    """Keep a worker process running."""
    command = [sys.executable, "-P", "-m", "coverset", "worker", "--parent", str(os.getpid())]
    leaving = threading.Event()

    def supervise() -> None:
        while not leaving.is_set():
            with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
                while process.poll() is None and not leaving.wait(0.1):
                    pass
                process.terminate()
                try:
                    process.wait(_WORKER_EXIT_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()
            leaving.wait(_WORKER_RESTART_SECONDS)

    supervisor = threading.Thread(target=supervise, name="job-worker")
    supervisor.start()
    try:
        yield
    finally:
        leaving.set()
        supervisor.join()


def run_server(port: int, workers: int) -> None:
    # uvicorn raises the signal again once it has drained; by default that would skip our exits.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Metrics live in sparse mapped files, and touching one on a full disk kills the process.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="coverset-", dir=memory) as scratch:
        os.environ.update(COVERSET_RUNTIME_DIR=scratch, PROMETHEUS_MULTIPROC_DIR=scratch)
        with _starting() as settings:
            if settings.run_jobs:
                _check_cluster(settings)
            _prepare_registry(settings)
        import structlog
        import uvicorn

        structlog.get_logger().info("starting", url=f"http://{settings.host}:{port}")
        with _job_worker() if settings.run_jobs else nullcontext():
            uvicorn.run(
                "coverset.api.app:create_app",
                factory=True,
                host=settings.host,
                port=port,
                workers=workers,
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                # Longer than clients and proxies keep a connection, so that they close it first.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
                timeout_worker_healthcheck=60,
            )


def run_worker(parent: int | None) -> None:
    if parent is not None:
        follow_parent(parent)
    with _starting() as settings:
        _check_cluster(settings)
        from coverset.jobs.worker import PolicyWorker, Worker
        from coverset.service.context import Service
        from coverset.service.policy.job import Scheduler, run_step
        from coverset.service.refit.job import run_refit

        service = Service(settings)
    steps = partial(run_step, service), Scheduler(service).queue_due_steps
    with closing(service), PolicyWorker(service.queue, settings, *steps).working():
        Worker(service.queue, settings, partial(run_refit, service)).work()


def run_migration() -> None:
    with _starting() as settings:
        from coverset.registry.transfer import copy_registry

        copied = copy_registry(settings)
    counts = ", ".join(f"{table} {rows:,}" for table, rows in copied.items() if rows)
    print(f"Copied the registry. Rows: {counts}.")
