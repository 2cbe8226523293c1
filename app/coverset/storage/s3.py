"""Blobs in an S3 bucket. Keys, region and endpoint come from the usual `AWS_*` variables."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore import exceptions
from obstore.store import S3Store

from coverset.errors import InvalidInput
from coverset.storage.breaker import Breaker
from coverset.storage.stores import MARK

_PARTS_AT_ONCE = 4
_SILENCE_SECONDS = 5
# An upload counts as silence until its last byte is sent.
_LARGE_UPLOAD_SILENCE_SECONDS = 60
_LARGE_BYTES = 2**20


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:400]


def _connect(url: str, silence_seconds: int) -> S3Store:
    try:
        return S3Store.from_url(
            url,
            # Not every server has bulk deletes, and blobs go one at a time anyway.
            disable_bulk_delete=True,
            client_options={
                # Used only where the operator's endpoint says http://.
                "allow_http": True,
                "connect_timeout": "2s",
                "read_timeout": timedelta(seconds=silence_seconds),
                "timeout": "30min",
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=2)},
        )
    except (exceptions.BaseError, ValueError) as error:
        raise InvalidInput(
            f"COVERSET_BLOB_URL or an AWS_* variable is wrong: {_cause(error)}."
        ) from error


class BucketStore:
    def __init__(self, url: str) -> None:
        self._breaker = Breaker()
        # A server that fails deletes may still serve reads.
        self._delete_breaker = Breaker()
        self._bucket = _connect(url, _SILENCE_SECONDS)
        self._patient_bucket = _connect(url, _LARGE_UPLOAD_SILENCE_SECONDS)

    @contextmanager
    def _calling(self, breaker: Breaker | None = None) -> Iterator[None]:
        with (breaker or self._breaker).attempt():
            try:
                yield
            except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError) as error:
                raise PermissionError(
                    "S3 refused. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and their rights"
                ) from error
            except FileNotFoundError as error:
                raise FileNotFoundError("S3 has no such bucket or object") from error
            except exceptions.BaseError as error:
                # A listing reports even this as a failure of no particular kind.
                if "NoSuchBucket" in str(error):
                    raise FileNotFoundError("S3 has no such bucket") from error
                raise ConnectionError(_cause(error)) from error

    def write(self, digest: str, data: bytes) -> None:
        bucket = self._patient_bucket if len(data) > _LARGE_BYTES else self._bucket
        with self._calling():
            bucket.put(digest, data, max_concurrency=_PARTS_AT_ONCE)

    def read(self, digest: str) -> bytes:
        with self._calling():
            return self._bucket.get(digest).bytes().to_bytes()

    def delete(self, digest: str) -> None:
        with suppress(FileNotFoundError), self._calling(self._delete_breaker):
            self._bucket.delete(digest)

    def names(self) -> set[str]:
        # Some servers make a bucket at the first write.
        with suppress(FileNotFoundError), self._calling():
            return {entry["path"] for page in self._bucket.list() for entry in page} - {MARK}
        return set()
