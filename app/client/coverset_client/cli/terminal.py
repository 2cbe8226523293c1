"""Messages and progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


def printable(text: str) -> str:
    """Escape control characters, which labels and names from data may hold."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def stratum_name(stratum: object) -> str:
    return "(missing)" if stratum is None else str(stratum)


def note(message: str) -> None:
    typer.echo(printable(message), err=True)


@contextmanager
def working(what: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar on a terminal. It pulses until it is told how much is done."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
