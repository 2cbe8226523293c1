"""Connections to PostgreSQL that never wait long for a server that has gone."""

import time
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

_Result = TypeVar("_Result")

_CONNECT_SECONDS = 3
_SILENCE_SECONDS = 2
_POOL_SECONDS = 5
# A paused process must lose the write lock before those waiting for it give up.
_SESSION_OPTIONS = "-c idle_in_transaction_session_timeout=10s -c lock_timeout=15s"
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

    parameters: dict[str, Any]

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
                    self._require_life()
                    heard_at = time.monotonic()
                wanted = operation.send(ready)
        except StopIteration as end:
            result: _Result = end.value
            return result

    def _require_life(self) -> None:
        """A server that is only slow over a query still answers a newcomer, if only to refuse."""
        with suppress(psycopg.OperationalError):
            try:
                psycopg.connect(**self.parameters).close()
            except psycopg.errors.ConnectionTimeout:
                self.pgconn.finish()
        if self.closed:
            raise psycopg.OperationalError("the server has stopped answering")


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
        parameters = {**_DEFAULTS, **given, "options": options}
        connection = _WatchedConnection.connect(**parameters)
        connection.parameters = parameters
        return connection

    return engine
