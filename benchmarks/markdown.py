"""Writing tables into the docs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def markdown(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> str:
    """Without padding, which would double a wide table's bytes."""
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def with_block(text: str, name: str, content: str) -> str:
    """Renew what stands between <!-- name --> and the next <!-- end -->."""
    before, opening, rest = text.partition(f"<!-- {name} -->")
    return f"{before}{opening}\n\n{content}\n\n{rest[rest.index('<!-- end -->') :]}"
