"""Commands for a model's policy, and the audits that it asks for."""

from typing import Annotated, Any

import typer
from typer import BadParameter, Option

from coverset_client.cli import flags
from coverset_client.cli.session import Name, Session, calls_server, json_of
from coverset_client.cli.terminal import printable


@calls_server(flags.POLICY)
def policy(
    session: Session,
    name: Name,
    delete: Annotated[bool, Option("--delete", help="Remove every part.")] = False,
    resume: Annotated[bool, Option("--resume", help="After a rollback has paused it.")] = False,
    **parts: Any,
) -> None:
    """Show a model's policy, or change the parts that are named."""
    from msgspec import to_builtins

    client = session.client
    changes = {part: value for part, value in parts.items() if value is not None}
    if delete and (changes or resume):
        raise BadParameter("--delete removes the whole policy. Leave out the other options.")
    if delete:
        client.delete_policy(name)
    current = client.policy(name)
    if changes or resume:
        kept = {part: to_builtins(getattr(current, part)) for part in flags.POLICY}
        current = client.set_policy(name, **kept | changes)
    session.show(current)


@calls_server()
def audit(
    session: Session,
    name: Name,
    limit: Annotated[int | None, Option(min=1, help="Only this many; all by default.")] = None,
) -> None:
    """List the audited ids that still lack a label, one on each line."""
    page = session.client.audit(name, limit=limit)
    while page.next and limit is None:
        following = session.client.audit(name, after=page.next)
        page.ids += following.ids
        page.next = following.next
    if session.as_json:
        typer.echo(json_of(page))
    elif page.ids:
        typer.echo("\n".join(map(printable, page.ids)))
