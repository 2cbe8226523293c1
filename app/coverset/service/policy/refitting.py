"""Refitting from feedback after an alarm, on the rows that were served since the drift began.

The alarm comes early, when those rows are few. So the refit is repeated as they grow.
"""

import math
from datetime import UTC, datetime

import numpy as np
import sqlalchemy as sa

from coverset.errors import CoversetError, Overloaded, TooFewRows, Unavailable, quote_some
from coverset.monitoring import ledger_queries
from coverset.monitoring.ledger_queries import Moment, Window
from coverset.registry.idempotency import Receipt
from coverset.registry.policy import Episode, Outcome, Policy, PolicyState
from coverset.registry.records import Version
from coverset.service import from_feedback
from coverset.service.context import Service
from coverset.service.options import RefitOptions
from coverset.service.policy.sample import latest_sample
from coverset.service.policy.status import with_its_job
from coverset.service.refit.submit import submit_refit
from coverset.tables.schema import spell

_FIRST_ROWS, _GROWTH, _LAST_ROWS, _MOST_ROWS = 300, 4, 4800, 20_000
_LABELS_SEARCHED = 5000
# No Idempotency-Key can hold a line break.
_RECEIPT_KEY = "\nrefit on alarm"


def episode_now(service: Service, live: Version, state: PolicyState) -> Episode | None:
    """The one that is under way, or that a new alarm opens."""
    episode = state.episode
    if episode and episode.root == live.root:
        return episode
    raised_at = service.monitor.watch(live, with_drift=False).alarm.last_raised_at
    with service.registry.database.read() as connection:
        # A datetime is rounded to microseconds.
        if raised_at and raised_at.timestamp() > state.answered_until + 1e-6:
            since = max(
                _onset(connection, live, raised_at.timestamp()),
                Moment(math.nextafter(state.answered_until, math.inf)),
            )
            return Episode(root=live.root, since=since, rows_needed=_FIRST_ROWS)
        refit = with_its_job(connection, state.last_refit)
    # A version that a person made ends it.
    return episode if refit and refit.version == live.root else None


def _onset(connection: sa.Connection, live: Version, raised_at: float) -> Moment:
    """The row from which misses came at a higher rate."""
    ledgers = ledger_queries.ledgers_of(connection, live.model)
    start = ledger_queries.start_of_newest(connection, ledgers, _LABELS_SEARCHED)
    numbers = [each.number for each in ledgers if each.served_at >= start]
    window = Window(Moment(start), Moment(raised_at + 1e-6))
    if not (rows := from_feedback.newest_rows(connection, numbers, window, _LABELS_SEARCHED)):
        return window.first
    excess, first = np.array([(not row.covered) - row.alpha for row in rows]), 0
    margin = rows[-1].alpha / 2
    # The second round looks for the rise that the first one measured.
    for _ in range(2):
        first = int(np.cumsum([0, *(excess - margin)[:-1]]).argmin())
        margin = max(margin, excess[first:].mean() / 2)
    return Moment(*rows[first][:3])


def refit_if_ready(
    service: Service, live: Version, policy: Policy, state: PolicyState, episode: Episode
) -> dict[str, object]:
    """Return the changes to the policy's state."""
    waiting: dict[str, object] = {"episode": episode}
    with service.registry.database.read() as connection:
        last = with_its_job(connection, state.last_refit)
        if last and last.status == "queued":
            return waiting
        try:
            sizes = range(episode.rows_needed, _MOST_ROWS + 1)
            sample = latest_sample(connection, live, policy, sizes, since=Moment(*episode.since))
        except TooFewRows as error:
            # The last refit's outcome says more.
            if episode.rows_needed > _FIRST_ROWS:
                return waiting
            reason = f"The alarm was raised. It waits for rows from since the drift began. {error}"
            return {**waiting, "last_refit": _outcome(status="skipped", reason=reason)}
    labels = set(map(spell, from_feedback.labels_of(sample.rows)))
    # So that a step that is run again after a crash queues nothing more.
    receipt = Receipt(live.model, _RECEIPT_KEY, episode.model_dump_json(), reusable=True)
    try:
        if lost := [each for each in live.record.box.classes if spell(each) not in labels]:
            raise TooFewRows(f"No row since the drift began has the label {quote_some(lost)}.")
        source = sample.source(service)
        job = submit_refit(service, live.model, "live", source, RefitOptions(), receipt)
        outcome = _outcome(status="queued", job=job.id)
    except Overloaded as error:
        return {**waiting, "last_refit": _outcome(status="skipped", reason=error.detail)}
    except Unavailable:
        raise
    except CoversetError as error:
        outcome = _outcome(status="skipped", reason=error.detail)
    needed = episode.rows_needed
    while needed <= len(sample.rows):
        needed *= _GROWTH
    following = Episode(root=live.root, since=episode.since, rows_needed=needed)
    return {
        "episode": following if needed <= _LAST_ROWS else None,
        "answered_until": sample.rows[-1].served_at,
        "last_refit": outcome,
    }


def _outcome(**fields: object) -> Outcome:
    return Outcome.model_validate({"action": "refit", "at": datetime.now(UTC), **fields})
