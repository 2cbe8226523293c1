"""Reading models, versions and aliases."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from coverset.errors import CoversetError, NotCalibrated, NotFound, quote
from coverset.registry.policy import NO_POLICY, Policy, StoredPolicy
from coverset.registry.records import RECORD_JSON, Model, Version
from coverset.storage.tables import aliases, models, policies, state, versions

LIVE = "live"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
# Never a number, which would read as a version.
ALIAS_PATTERN = r"^[A-Za-z][A-Za-z0-9_.-]{0,99}$"

_POINTS_AT = (versions.c.model == aliases.c.model) & (versions.c.number == aliases.c.number)
_KEPT = versions.select().where(~versions.c.pruned)


def _version(row: sa.Row[*tuple[Any, ...]]) -> Version:
    record = RECORD_JSON.validate_json(row.record)
    return Version(row.uid, row.model, row.number, row.created_at, record)


def no_such_model(name: str) -> NotFound:
    return NotFound(f"There is no model {quote(name)}. GET /models lists them.")


def no_such_version(name: str, selector: str, model_exists: bool) -> CoversetError:
    if not model_exists:
        return no_such_model(name)
    if selector == LIVE:
        return NotCalibrated(
            f"Model {name!r} has no live version yet. Calibrate it, wait for its refit, "
            "or point the alias live at a calibrated version."
        )
    return NotFound(f"Model {name!r} has no version or alias {quote(selector)}.")


def has_model(connection: sa.Connection, name: str) -> bool:
    return connection.scalar(sa.select(models.c.name).where(models.c.name == name)) is not None


def require_model(connection: sa.Connection, name: str) -> None:
    if not has_model(connection, name):
        raise no_such_model(name)


def read_policies(connection: sa.Connection, only: str | None = None) -> dict[str, StoredPolicy]:
    query = policies.select() if only is None else policies.select().where(policies.c.model == only)
    return {
        # A newer replica may have stored parts that this one does not know.
        model: StoredPolicy(Policy.model_validate_json(text, extra="ignore"), audit_key)
        for model, text, audit_key, _ in connection.execute(query)
    }


def get_policy(connection: sa.Connection, name: str) -> Policy:
    return read_policies(connection, name).get(name, NO_POLICY).policy


def list_models(connection: sa.Connection, only: str | None = None) -> list[Model]:
    def matching(name: sa.Column[str]) -> sa.ColumnElement[bool]:
        return sa.true() if only is None else name == only

    pointers: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in connection.execute(aliases.select().where(matching(aliases.c.model))):
        pointers[row.model][row.alias] = row.number
    histories = defaultdict(list)
    in_order = _KEPT.where(matching(versions.c.model)).order_by(versions.c.number)
    for row in connection.execute(in_order):
        histories[row.model].append(_version(row))
    found = connection.execute(models.select().where(matching(models.c.name)))
    # Sorted here, as PostgreSQL's order depends on its locale.
    return [
        Model(row.name, row.created_at, pointers[row.name], histories[row.name])
        for row in sorted(found, key=lambda row: row.name)
    ]


def get_model(connection: sa.Connection, name: str) -> Model:
    if found := list_models(connection, name):
        return found[0]
    raise no_such_model(name)


def get_version(connection: sa.Connection, name: str, selector: str) -> Version:
    """`selector` is a version number or an alias."""
    number: int | sa.ScalarSelect[int]
    if selector.isascii() and selector.isdigit() and len(selector) < 10:
        number = int(selector)
    else:
        pointer = (aliases.c.model == name) & (aliases.c.alias == selector)
        number = sa.select(aliases.c.number).where(pointer).scalar_subquery()
    query = _KEPT.where(versions.c.model == name, versions.c.number == number)
    if row := connection.execute(query).first():
        return _version(row)
    raise no_such_version(name, selector, has_model(connection, name))


def get_by_uid(connection: sa.Connection, uid: str, *, pruned_too: bool = False) -> Version:
    query = versions.select() if pruned_too else _KEPT
    if row := connection.execute(query.where(versions.c.uid == uid)).first():
        return _version(row)
    raise NotFound("The version was deleted meanwhile.")


def kept_uids(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(_KEPT.with_only_columns(versions.c.uid)))


def versions_and_pruned(connection: sa.Connection, name: str) -> list[Version]:
    query = versions.select().where(versions.c.model == name).order_by(versions.c.number)
    return list(map(_version, connection.execute(query)))


def live_versions(connection: sa.Connection) -> list[Version]:
    query = versions.select().join(aliases, _POINTS_AT).where(aliases.c.alias == LIVE)
    return sorted(map(_version, connection.execute(query)), key=lambda version: version.model)


def alias_target(connection: sa.Connection, name: str, alias: str) -> int | None:
    pointer = (aliases.c.model == name) & (aliases.c.alias == alias)
    number: int | None = connection.scalar(sa.select(aliases.c.number).where(pointer))
    return number


def live_moved_at(connection: sa.Connection, name: str) -> int:
    """The revision at which `live` last moved, or 0."""
    live = (aliases.c.model == name) & (aliases.c.alias == LIVE)
    return connection.scalar(sa.select(aliases.c.moved_at).where(live)) or 0


def current_revision(connection: sa.Connection) -> int:
    return int(connection.execute(sa.select(state.c.revision)).scalar_one())


@dataclass(frozen=True)
class Routes:
    """Which version every name means: (model, number or alias) to uid. And the policies."""

    revision: int
    models: frozenset[str]
    uids: dict[tuple[str, str], str]
    policies: dict[str, StoredPolicy] = field(default_factory=dict)


def read_routes(connection: sa.Connection) -> Routes:
    revision = current_revision(connection)
    numbered = sa.select(versions.c.model, versions.c.number, versions.c.uid).where(
        ~versions.c.pruned
    )
    named = sa.select(aliases.c.model, aliases.c.alias, versions.c.uid).join(versions, _POINTS_AT)
    uids = {
        (model, str(selector)): uid
        for query in (numbered, named)
        for model, selector, uid in connection.execute(query).all()
    }
    names = frozenset(connection.scalars(sa.select(models.c.name)))
    return Routes(revision, names, uids, read_policies(connection))
