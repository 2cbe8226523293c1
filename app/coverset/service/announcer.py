"""Takes committed events from the outbox to the log and to the operator's webhook."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property

import httpx
import orjson
import sqlalchemy as sa
import structlog
from standardwebhooks import Webhook

from coverset.settings import Settings
from coverset.storage.database import Database
from coverset.storage.tables import events, outbox

_LOGGED_AT_ONCE = 500
_TIMEOUT_SECONDS = 10
# After this long, another process takes over a post that never ended.
_LEASE_SECONDS = 15
_LONGEST_PAUSE_SECONDS = 300

log = structlog.get_logger()

_WAITING = sa.select(outbox, events.c.body).join_from(outbox, events)


class Announcer:
    """Any number of processes may run one. Each event is claimed by one of them at a time."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._url = str(settings.webhook_url) if settings.webhook_url else None
        self._secret = settings.webhook_secret

    def log_new(self) -> None:
        """Log the new events, and make them due at the webhook if there is one."""
        new = _WAITING.where(outbox.c.due_at.is_(None))
        if not self._any(new):
            return
        with self._database.write() as connection:
            rows = connection.execute(new.order_by(outbox.c.event).limit(_LOGGED_AT_ONCE)).all()
            step = outbox.update().values(due_at=0) if self._url else outbox.delete()
            connection.execute(step.where(outbox.c.event.in_([row.event for row in rows])))
        for row in rows:
            fields = orjson.loads(row.body)
            tell = log.warning if fields["type"] in ("alarm_raised", "job_failed") else log.info
            tell("history", **fields)

    def post_due(self, stopping: Callable[[], bool]) -> None:
        """Post until none is due or one fails. An event stays until the receiver has taken it."""
        while self._url and not stopping() and self._post_next(self._url):
            pass

    def _post_next(self, url: str) -> bool:
        now = self._database.now
        due = _WAITING.where(outbox.c.due_at <= now()).order_by(outbox.c.due_at, outbox.c.event)
        if not self._any(due):
            return False
        with self._database.write() as connection:
            if (row := connection.execute(due.limit(1)).first()) is None:
                return False
            this, attempt = outbox.c.event == row.event, row.attempts + 1
            change = outbox.update().where(this)
            connection.execute(change.values(due_at=now() + _LEASE_SECONDS, attempts=attempt))
        event_id = orjson.loads(row.body)["id"]
        failure = self._post(url, event_id, row.body)
        pause = min(2**row.attempts, _LONGEST_PAUSE_SECONDS)
        if failure:
            log.warning("webhook_failed", id=event_id, reason=failure, attempt=attempt, pause=pause)
        with self._database.write() as connection:
            connection.execute(
                change.values(due_at=now() + pause) if failure else outbox.delete().where(this)
            )
        return failure is None

    def _post(self, url: str, event_id: str, body: str) -> str | None:
        """Why it failed, if it did. Never with the address, which may be a secret."""
        assert self._secret is not None
        sent_at = datetime.now(UTC).replace(microsecond=0)
        headers = {
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": Webhook(self._secret).sign(event_id, sent_at, body),
        }
        try:
            # Streamed, so that the answer's body is never read.
            with self._http.stream("POST", url, content=body, headers=headers) as answer:
                return None if answer.is_success else f"status {answer.status_code}"
        except httpx.HTTPError as error:
            return type(error).__name__

    @cached_property
    def _http(self) -> httpx.Client:
        no_idle_connections = httpx.Limits(max_keepalive_connections=0)
        return httpx.Client(timeout=_TIMEOUT_SECONDS, limits=no_idle_connections)

    def _any(self, query: sa.SelectBase) -> bool:
        """A look that takes no lock."""
        with self._database.read() as connection:
            return bool(connection.scalar(sa.select(query.exists())))
