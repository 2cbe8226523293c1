"""Runs jobs one at a time, in its process's main thread, and their fits in other processes."""

import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import structlog

from coverset.blackbox.base import Member
from coverset.errors import CoversetError, TooLarge, Unavailable
from coverset.jobs.local import FitInputs, FitProcessDied, fit, on_this_machine
from coverset.jobs.queue import Disowned, Job, Queue
from coverset.registry import history
from coverset.settings import Settings

_OUTAGE_SECONDS = 2
_LAST_STEP_SECONDS = 5
_LONGEST_HEARTBEAT_SECONDS = 0.5

log = structlog.get_logger()


class _Interruption(BaseException):
    """Raised in the running job. No library's `except Exception` can swallow it."""


class _Stopping(_Interruption):
    pass


class _OutOfTime(_Interruption):
    pass


class Worker:
    _idle_seconds = 0.05

    def __init__(self, queue: Queue, settings: Settings, run: Callable[[Job], None]) -> None:
        self._queue = queue
        self._settings = settings
        self._run = run
        self._stopping = False
        self._interruptible = False

    def work(self) -> None:
        """Run jobs until SIGTERM or SIGINT, which hand the running one back."""
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        signal.signal(signal.SIGUSR1, lambda *_: self._interrupt(Disowned()))
        signal.signal(signal.SIGALRM, lambda *_: self._interrupt(_OutOfTime()))
        log.info("worker_started")
        self._loop()

    def _claim(self) -> Job | None:
        return self._queue.claim()

    def _loop(self) -> None:
        while not self._stopping:
            try:
                if job := self._claim():
                    self._attempt(job)
                else:
                    time.sleep(self._idle_seconds)
            except Disowned:
                log.info("job_disowned")
            except Unavailable as error:
                log.warning("worker_waiting", reason=error.detail)
                time.sleep(_OUTAGE_SECONDS)

    def _stop(self, *_: Any) -> None:
        self._stopping = True
        self._interrupt(_Stopping())

    def _interrupt(self, reason: BaseException) -> None:
        if self._interruptible:
            self._interruptible = False
            raise reason

    def _attempt(self, job: Job) -> None:
        job_log = log.bind(job=job.id, model=job.model, attempt=job.attempt)
        job_log.info("job_started")
        try:
            with history.acting(job.actor, job.note), self._supervised(job):
                self._run(job)
            job_log.info("job_succeeded")
        except _Stopping:
            self._queue.hand_back(job)
        except FitProcessDied as death:
            job_log.warning("job_crashed")
            self._queue.crashed(job, str(death))
        except _OutOfTime:
            limit = self._settings.describe("max_job_seconds")
            self._fail(job, TooLarge(f"The job ran for too many seconds. {limit}"))
        except Unavailable as error:
            if not error.passing:
                self._fail(job, error)
                return
            self._queue.hand_back(job)
            raise
        except CoversetError as error:
            self._fail(job, error)
        except Exception as error:
            job_log.exception("job_error")
            self._fail(job, CoversetError(f"{type(error).__name__}: {str(error)[:500]}"))

    def _fail(self, job: Job, error: CoversetError) -> None:
        log.warning("job_failed", job=job.id, model=job.model, code=error.code)
        self._queue.fail(job, error)

    @contextmanager
    def _supervised(self, job: Job) -> Iterator[None]:
        over = threading.Event()
        heart = threading.Thread(target=self._beat, args=(job, over), daemon=True)
        heart.start()
        self._alarm_after(self._settings.max_job_seconds)
        try:
            self._interruptible = True
            if self._stopping:
                raise _Stopping
            yield
        finally:
            self._interruptible = False
            self._alarm_after(0)
            over.set()
            heart.join()

    def _beat(self, job: Job, over: threading.Event) -> None:
        interval = min(_LONGEST_HEARTBEAT_SECONDS, self._settings.lease_seconds / 4)
        try:
            while not over.wait(interval):
                with suppress(Unavailable):
                    self._queue.renew(job)
        except Disowned:
            self._disown()

    def _alarm_after(self, seconds: int) -> None:
        signal.alarm(seconds)

    def _disown(self) -> None:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)


class PolicyWorker(Worker):
    """Runs policies' steps in a thread beside the refits. They are short, and none is interrupted.

    One that has lost its lease is refused when it comes to write.
    """

    _idle_seconds = 0.15

    def __init__(
        self,
        queue: Queue,
        settings: Settings,
        run: Callable[[Job], None],
        queue_due: Callable[[], None],
    ) -> None:
        super().__init__(queue, settings, run)
        self._queue_due = queue_due

    @contextmanager
    def working(self) -> Iterator[None]:
        thread = threading.Thread(target=self._persist, name="policy", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            thread.join(_LAST_STEP_SECONDS)

    def _persist(self) -> None:
        while not self._stopping:
            try:
                self._loop()
            except Exception:
                log.exception("policy_error")
                time.sleep(_OUTAGE_SECONDS)

    def _claim(self) -> Job | None:
        self._queue_due()
        return self._queue.claim("policy")

    def _alarm_after(self, seconds: int) -> None:
        """Signals belong to the main thread."""

    def _disown(self) -> None:
        pass


def fit_in_parallel(
    inputs: FitInputs, batches: Sequence[range], settings: Settings
) -> Generator[tuple[range, list[Member]], None, None]:
    """Yield each batch of models as it is done. Closing the generator ends the fits."""
    from joblib import delayed

    if settings.dask_address:
        from coverset.jobs.dask import on_cluster

        place = on_cluster(settings.dask_address, inputs)
    else:
        place = on_this_machine(inputs, settings)
    with warnings.catch_warnings(action="ignore", category=UserWarning), place as (run, shared):
        yield from run(delayed(fit)(shared, models) for models in batches)
