"""Connections to PostgreSQL that never wait long for a server that has gone."""

import time
from typing import Any, Self, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

_Result = TypeVar("_Result")

_CONNECT_SECONDS = 3
_SILENCE_SECONDS = 2
_POOL_SECONDS = 5
# A paused process must lose the write lock before those waiting for it give up.
_SESSION_OPTIONS = "-c idle_in_transaction_session_timeout=10s -c lock_timeout=20s"
# The server's time-out misses one that was paused within a statement, or a pipeline of them.
_END_STALLED_BLOCKERS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = ANY(pg_blocking_pids(%s))
        AND usename = current_user AND application_name = current_setting('application_name')
        AND wait_event_type = 'Client' AND state_change < now() - interval '10s'
"""
_DEFAULTS = {
    "application_name": "coverset",
    "client_encoding": "utf8",
    "connect_timeout": _CONNECT_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "tcp_user_timeout": 10_000,
}


class _WatchedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel keeps acknowledging, so no TCP time-out would end the wait."""

    _parameters: dict[str, Any]

    @classmethod
    def open(cls, parameters: dict[str, Any]) -> Self:
        connection = cls.connect(**parameters)
        connection._parameters = parameters
        return connection

    def wait(self, gen: PQGen[_Result], *args: Any, **kwargs: Any) -> _Result:
        return super().wait(self._watch(gen), *args, **kwargs)

    def _watch(self, operation: PQGen[_Result]) -> PQGen[_Result]:
        heard_at = time.monotonic()
        try:
            wanted = next(operation)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _SILENCE_SECONDS:
                    self._ask_why()
                    heard_at = time.monotonic()
                wanted = operation.send(ready)
        except StopIteration as end:
            result: _Result = end.value
            return result

    def _ask_why(self) -> None:
        """A server that is only slow over a query still answers a newcomer, if only to refuse."""
        try:
            with self.open(self._parameters | {"autocommit": True}) as newcomer:
                newcomer.execute(_END_STALLED_BLOCKERS, [self.info.backend_pid])
        except psycopg.errors.ConnectionTimeout as error:
            self.pgconn.finish()
            raise psycopg.OperationalError("the server has stopped answering") from error
        except psycopg.Error:
            return


def postgres_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        pool_timeout=_POOL_SECONDS,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: Any, __: Any, ___: Any, given: dict[str, Any]) -> _WatchedConnection:
        options = f"{_SESSION_OPTIONS} {given.get('options', '')}"
        return _WatchedConnection.open({**_DEFAULTS, **given, "options": options})

    return engine
