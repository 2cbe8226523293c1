"""Changing models, versions, aliases and policies."""

import secrets
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import sqlalchemy as sa

from coverset.errors import CoversetError, InUse, NotCalibrated, NotFound, quote
from coverset.registry import history, queries
from coverset.registry.idempotency import Receipt
from coverset.registry.policy import Policy, change_state, read_state
from coverset.registry.queries import LIVE
from coverset.registry.records import RECORD_JSON, Model, Version, VersionRecord
from coverset.registry.revision import SharedRevision
from coverset.settings import Settings
from coverset.storage.blobs import Blobs, Draft
from coverset.storage.database import Database
from coverset.storage.stores import open_store
from coverset.storage.tables import (
    aliases,
    jobs,
    ledgers,
    models,
    policies,
    served,
    state,
    versions,
)

_Made = TypeVar("_Made")
# No Idempotency-Key can hold a line break.
_DECLARED_POLICY = "\npolicy"


class LiveMoved(Exception):
    """Another writer moved `live` after this one read it."""


@dataclass(frozen=True)
class IfHarmless:
    """Move `live` if there is none, or if nobody has moved it and nothing speaks against it."""

    live_moved_at: int
    objection: str | None


Activation = bool | IfHarmless


def _reason_to_hold(connection: sa.Connection, name: str, activation: Activation) -> str | None:
    if isinstance(activation, bool) or not (moved_at := queries.live_moved_at(connection, name)):
        return None
    if moved_at == activation.live_moved_at:
        return activation.objection
    live = queries.get_version(connection, name, LIVE)
    return f"`live` was moved to version {live.number} meanwhile"


def _pause_on_rollback(connection: sa.Connection, version: Version) -> None:
    """A person's candidate is no step back, though the policy has made later versions."""
    name = version.model
    policy = queries.get_policy(connection, name)
    if not policy.acts or not queries.live_moved_at(connection, name):
        return
    live = queries.get_version(connection, name, LIVE)
    if version.number < live.number and version.root <= live.root:
        reason = (
            f"`live` was rolled back from version {live.number} to {version.number}. To resume, "
            f"PUT the policy again, or run: coverset policy {name} --resume"
        )
        change_state(connection, name, paused=reason, episode=None)
        history.record(connection, name, "policy_paused", version=version.number)


def _resume(connection: sa.Connection, name: str, policy: Policy) -> None:
    """A part that starts or resumes takes only the labels that come from now on."""
    before, paused = queries.get_policy(connection, name), read_state(connection, name).paused
    running = {"counted": before.recalibrate is not None, "checked": before.refits}
    if starting := [cursor for cursor, runs in running.items() if paused or not runs]:
        # As the writers of labels do, before they touch a ledger.
        connection.execute(
            models.select().where(models.c.name == name).with_for_update(key_share=True)
        )
        own = ledgers.c.version.in_(sa.select(versions.c.uid).where(versions.c.model == name))
        connection.execute(
            ledgers.update().where(own).values(dict.fromkeys(starting, ledgers.c.stamp))
        )
    if paused:
        change_state(connection, name, paused=None)
        history.record(connection, name, "policy_resumed")
    if not policy.refits:
        change_state(connection, name, episode=None)


class Registry:
    def __init__(self, settings: Settings) -> None:
        folder = settings.state_dir.absolute()
        self.database = Database(settings.database_url or f"sqlite:///{folder / 'registry.db'}")
        self.store = open_store(settings.blob_url or (folder / "blobs").as_uri())
        self.blobs = Blobs(self.database, self.store)
        try:
            self.blobs.claim()
        finally:
            # No connection is left open if the store is refused.
            self.database.close()
        shared_folder = self.database.file.parent if self.database.file else settings.runtime_dir
        self.shared_revision = SharedRevision(shared_folder / "revision" if shared_folder else None)

    def close(self) -> None:
        self.database.close()

    def models(self) -> list[Model]:
        with self.database.read() as connection:
            return queries.list_models(connection)

    def model(self, name: str) -> Model:
        with self.database.read() as connection:
            return queries.get_model(connection, name)

    def version(self, name: str, selector: str) -> Version:
        with self.database.read() as connection:
            return queries.get_version(connection, name, selector)

    def outcome(self, receipt: Receipt | None) -> str | None:
        if receipt is None:
            return None
        with self.database.read() as connection:
            return receipt.outcome(connection)

    def once(
        self, receipt: Receipt | None, make: Callable[[], _Made], recall: Callable[[str], _Made]
    ) -> _Made:
        """`make()`, unless the same request has made something before, which `recall` finds."""
        if outcome := self.outcome(receipt):
            return recall(outcome)
        try:
            return make()
        except CoversetError:
            # A retry that ran at the same time may be why, as when both append the same rows.
            if outcome := self.outcome(receipt):
                return recall(outcome)
            raise

    def advance(self, connection: sa.Connection) -> int:
        """Start a new revision.

        It is announced before the commit, so that from the moment anyone can know of the change,
        no process on this machine trusts its own routes.
        """
        revision = queries.current_revision(connection) + 1
        connection.execute(state.update().values(revision=revision))
        self.shared_revision.announce(revision)
        return revision

    def ensure_model(self, connection: sa.Connection, name: str) -> None:
        if not queries.has_model(connection, name):
            new = models.insert().values(name=name, last_number=0, created_at=time.time())
            connection.execute(new)
            self.advance(connection)

    def add_version(
        self, connection: sa.Connection, name: str, record: VersionRecord, activate: Activation
    ) -> Version:
        """Add a version whose blobs are stored."""
        self.ensure_model(connection, name)
        held_back = _reason_to_hold(connection, name, activate)
        record = replace(record, activated=bool(activate) and not held_back, held_back=held_back)
        counting = models.update().values(last_number=models.c.last_number + 1)
        number = connection.execute(
            counting.where(models.c.name == name).returning(models.c.last_number)
        ).scalar_one()
        version = Version(uuid.uuid4().hex, name, number, time.time(), record)
        self.blobs.hold(connection, version.uid, record.blobs)
        connection.execute(
            versions.insert().values(
                uid=version.uid,
                model=name,
                number=number,
                record=RECORD_JSON.dump_json(record).decode(),
                created_at=version.created_at,
            )
        )
        history.record(
            connection,
            name,
            "version_created",
            version=number,
            base_version=record.base_version,
            activated=record.activated,
            held_back=held_back,
        )
        if record.activated:
            self._point(connection, LIVE, version, counts_as_move=record.recalibration is None)
        else:
            self.advance(connection)
        return version

    def publish(
        self,
        name: str,
        record: VersionRecord,
        draft: Draft,
        *,
        activate: Activation,
        receipt: Receipt | None = None,
        base: Version | None = None,
        live_moved_at: int | None = None,
    ) -> Version:
        """Store a version durably. With `live_moved_at`, only if `live` has not moved since."""
        with self.blobs.storing(draft) as connection:
            if receipt and (number := receipt.outcome(connection)):
                return queries.get_version(connection, name, number)
            if base:
                queries.get_by_uid(connection, base.uid)
            if live_moved_at not in (None, queries.live_moved_at(connection, name)):
                raise LiveMoved
            version = self.add_version(connection, name, record, activate)
            if receipt:
                receipt.keep(connection, str(version.number))
        return version

    def set_alias(self, alias: str, version: Version) -> None:
        with self.database.write() as connection:
            version = queries.get_by_uid(connection, version.uid)
            if alias == LIVE:
                _pause_on_rollback(connection, version)
            self._point(connection, alias, version)

    def _point(
        self, connection: sa.Connection, alias: str, version: Version, counts_as_move: bool = True
    ) -> None:
        if version.record.calibration is None:
            raise NotCalibrated(f"An alias cannot point at {version}: calibrate it first.")
        previous = queries.alias_target(connection, version.model, alias)
        move = {"alias": alias, "previous": previous, "version": version.number}
        history.record(connection, version.model, "alias_moved", **move)
        target = {"number": version.number, "moved_at": self.advance(connection)}
        pointer = self.database.insert(aliases).values(model=version.model, alias=alias, **target)
        if not counts_as_move:
            del target["moved_at"]
        connection.execute(
            pointer.on_conflict_do_update(index_elements=["model", "alias"], set_=target)
        )

    def policy(self, name: str) -> Policy:
        with self.database.read() as connection:
            queries.require_model(connection, name)
            return queries.get_policy(connection, name)

    def set_policy(self, name: str, policy: Policy) -> None:
        with self.database.write() as connection:
            self._store_policy(connection, name, policy)

    def declare_policy(self, name: str, policy: Policy | None) -> None:
        """Follow a manifest only when its policy changes, so that a restart undoes no other."""
        text = policy.model_dump_json(exclude_defaults=True) if policy else ""
        receipt = Receipt(name, _DECLARED_POLICY, text, reusable=True)
        with self.database.write() as connection:
            if policy is None:
                if receipt.forget(connection):
                    self._store_policy(connection, name, Policy())
            elif not receipt.outcome(connection):
                self._store_policy(connection, name, policy)
                receipt.keep(connection, text)

    def _store_policy(self, connection: sa.Connection, name: str, policy: Policy) -> None:
        """The audit key is made once, and outlasts every change."""
        queries.require_model(connection, name)
        if policy.model_dump() != queries.get_policy(connection, name).model_dump():
            parts = policy.model_dump(mode="json", exclude_none=True)
            history.record(connection, name, "policy_changed", policy=parts)
        _resume(connection, name, policy)
        text = {"policy": policy.model_dump_json(exclude_defaults=True)}
        new = self.database.insert(policies).values(
            model=name, audit_key=secrets.token_bytes(), **text
        )
        connection.execute(new.on_conflict_do_update(index_elements=["model"], set_=text))
        self.advance(connection)

    def delete_alias(self, name: str, alias: str) -> None:
        if alias == LIVE:
            raise InUse("The alias live cannot be deleted. Move it, or delete the model.")
        with self.database.write() as connection:
            pointer = (aliases.c.model == name) & (aliases.c.alias == alias)
            previous = connection.scalar(
                aliases.delete().where(pointer).returning(aliases.c.number)
            )
            if previous is None:
                raise NotFound(f"Model {quote(name)} has no alias {quote(alias)}.")
            history.record(connection, name, "alias_deleted", alias=alias, previous=previous)
            self.advance(connection)

    def delete_version(self, name: str, number: int) -> None:
        with self.database.write() as connection:
            version = queries.get_version(connection, name, str(number))
            pointing = (aliases.c.model == name) & (aliases.c.number == number)
            if alias := connection.scalar(sa.select(aliases.c.alias).where(pointing)):
                raise InUse(f"The alias {alias!r} points at {version}. Move it first.")
            self.blobs.release(connection, [version.uid])
            connection.execute(versions.delete().where(versions.c.uid == version.uid))
            history.record(connection, name, "version_deleted", version=number)
            self.advance(connection)
        self.blobs.sweep()

    def prune(self, connection: sa.Connection, name: str, keep: int, expired: float) -> None:
        """Remove a policy's recalibrations past the newest `keep`, but none that has an alias.

        Their served rows stay, and what describes those goes once all from before `expired` have.
        """
        model, mine = queries.get_model(connection, name), versions.c.model == name
        own = [each for each in model.versions if each.record.recalibration]
        for version in own[:-keep]:
            if version.number not in model.aliases.values():
                self.blobs.release(connection, [version.uid])
                this = versions.c.uid == version.uid
                connection.execute(versions.update().where(this).values(pruned=True))
                its_step = (jobs.c.model == name) & (jobs.c.version == version.number)
                connection.execute(jobs.delete().where(its_step))
                history.record(connection, name, "version_deleted", version=version.number)
                self.advance(connection)
        has_rows = sa.exists().where(
            ledgers.c.version == versions.c.uid, served.c.ledger == ledgers.c.number
        )
        old = versions.c.pruned & (versions.c.created_at < expired)
        connection.execute(versions.delete().where(mine, old, ~has_rows))

    def delete_model(self, name: str) -> None:
        """Delete it with its versions and jobs."""
        with self.database.write() as connection:
            for holder in (versions.c.uid, jobs.c.id):
                owned = sa.select(holder).where(holder.table.c.model == name)
                self.blobs.release(connection, owned)
            if not connection.execute(models.delete().where(models.c.name == name)).rowcount:
                raise queries.no_such_model(name)
            history.record(connection, name, "model_deleted")
            self.advance(connection)
        self.blobs.sweep()
