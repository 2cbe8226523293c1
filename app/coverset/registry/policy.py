"""What the service does for a model by itself, whichever version is live."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Annotated

from pydantic import Field

from coverset.fields import NotBoolean, Options

_DRAW_BYTES = 8


class Policy(Options):
    """Each part is optional."""

    audit_rate: Annotated[float, Field(ge=0, le=1), NotBoolean] | None = Field(
        None, description="The share of rows with ids to label, whatever was decided for them."
    )


@dataclass(frozen=True)
class StoredPolicy:
    policy: Policy
    # A secret, so that no choice or pattern of ids can bear on which rows are audited.
    audit_key: bytes

    def audits(self, ids: list[str]) -> list[bool]:
        """Whether each id is picked. A higher rate picks all that a lower one does."""
        limit = int((self.policy.audit_rate or 0) * 256**_DRAW_BYTES)
        keyed, picks = blake2b(key=self.audit_key, digest_size=_DRAW_BYTES), []
        for row_id in ids:
            draw = keyed.copy()
            draw.update(row_id.encode())
            picks.append(int.from_bytes(draw.digest()) < limit)
        return picks


NO_POLICY = StoredPolicy(Policy(), b"")
