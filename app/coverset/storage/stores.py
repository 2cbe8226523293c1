"""Where blobs' bytes lie: a folder, or S3. Failures are OSErrors, outages ConnectionErrors."""

import os
import uuid
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from coverset.errors import InvalidInput

# The one object beside the blobs. It holds the identity of the registry that they belong to.
MARK = "registry-identity"


class Store(Protocol):
    def write(self, digest: str, data: bytes) -> None:
        """Store whole and durably, or not at all."""

    def read(self, digest: str) -> bytes: ...

    def delete(self, digest: str) -> None:
        """Succeeds also when it is gone already."""

    def names(self) -> set[str]:
        """The digests of the blobs here, and the names of anything else but the mark."""


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def write(self, digest: str, data: bytes) -> None:
        # Synced before the rename, so that a power cut cannot spoil a blob that was there already.
        partial = self._folder / f"{digest}.{uuid.uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._folder / digest)
        finally:
            partial.unlink(missing_ok=True)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def read(self, digest: str) -> bytes:
        return (self._folder / digest).read_bytes()

    def delete(self, digest: str) -> None:
        # With what any writer left that died before its rename.
        for file in self._folder.glob(f"{digest}*"):
            file.unlink(missing_ok=True)

    def names(self) -> set[str]:
        return {path.name for path in self._folder.iterdir() if path.suffix != ".partial"} - {MARK}


def open_store(url: str) -> Store:
    address = urlsplit(url)
    if address.scheme == "file" and not address.netloc:
        return FolderStore(Path(url2pathname(address.path)))
    if address.scheme == "s3" and address.hostname and "@" not in address.netloc:
        from coverset.storage.s3 import BucketStore

        return BucketStore(url)
    raise InvalidInput("COVERSET_BLOB_URL must look like s3://BUCKET/PREFIX or file:///FOLDER.")
