"""HTTP to one allowed host: no redirects, proxies or cookies, and bounded time and size."""

import os
import re
import ssl
import time
import weakref
from contextlib import closing
from functools import cache
from typing import Any
from urllib.parse import quote_plus

import httpx
import orjson

from coverset.blackbox.remote.endpoint import CREDENTIAL_PREFIX, Endpoint
from coverset.errors import RemoteFailed, quote
from coverset.settings import Settings

_PORTS = {"http": 80, "https": 443}
_PAUSES_SECONDS = (0.05, 0.25)
_BUSY = (429, 502, 503, 504)
# Model servers report a row that their model cannot take with any of these.
_REFUSING = (400, 422, 500)
_HINTS = {
    401: " Check its `credential`.",
    403: " Check its `credential`.",
    404: " Check its `url`.",
    405: " Check its `url`, which ends in /infer or /invocations.",
    413: " Register it with a lower `batch_rows`.",
}
_MOST_ERROR_BYTES = 2**16
_QUOTED_START, _QUOTED_END = 120, 240
_SHORTEST_SECRET = 6
_HEADER_VALUE = re.compile(r"[ -~]+")


class TimedOut(RemoteFailed):
    pass


class Refused(RemoteFailed):
    """A failure that the rows may have caused. The server's own words may quote them."""

    def __init__(self, summary: str, words: str = "") -> None:
        super().__init__(f"{summary} It said: {words!r}" if words else summary)
        self.summary = summary


class _Busy(Exception):
    """A failure that is worth another try."""


def checked_url(text: str, allowed: tuple[str, ...]) -> httpx.URL:
    """The address, as read by the very parser that will connect to it."""
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode()
    except (httpx.InvalidURL, UnicodeError):
        url, host = httpx.URL(), ""
    if url.scheme not in _PORTS or not host or url.fragment:
        raise RemoteFailed("The remote model's `url` must be an http:// or https:// address.")
    if url.userinfo:
        raise RemoteFailed("The remote model's `url` may not hold a password. Use `credential`.")
    host = f"[{host}]" if ":" in host else host
    address = f"{host}:{_PORTS[url.scheme] if url.port is None else url.port}"
    if {host.lower(), address.lower()}.isdisjoint(entry.lower() for entry in allowed):
        raise RemoteFailed(
            f"This server may not call {quote(address)}. Its operator can restart it with "
            f"COVERSET_REMOTE_HOSTS={address}, joined by a comma to any hosts already there."
        )
    return url


def _authorization(credential: str) -> str:
    variable = CREDENTIAL_PREFIX + credential
    value = os.environ.get(variable, "").strip()
    if not _HEADER_VALUE.fullmatch(value):
        raise RemoteFailed(
            f"Set {variable} on this server to the remote model's Authorization header, such as "
            "`Bearer KEY`."
        )
    return value


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class Link:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._url = checked_url(endpoint.url, settings.remote_hosts)
        self.subject = f"The remote model at {endpoint.public_url}"
        self._seconds = settings.remote_timeout_seconds
        # Uncompressed, so that the limit on a reply is also one on memory.
        self._headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        secrets = [value for _, value in self._url.params.multi_items()]
        secrets += [*map(quote_plus, secrets), self._url.query.decode()]
        if endpoint.credential:
            self._headers["Authorization"] = header = _authorization(endpoint.credential)
            secrets.append(header.split()[-1])
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        # A bare transport has none of a client's redirects, proxies, cookies or .netrc.
        self._transport = httpx.HTTPTransport(verify=_tls(), trust_env=False)
        weakref.finalize(self, self._transport.close)

    def post(self, body: bytes, most_bytes: int, seconds: float | None = None) -> bytes:
        """The body of a 200 reply. All tries share one time-out."""
        seconds = min(seconds or self._seconds, self._seconds)
        deadline, pauses = time.monotonic() + seconds, list(_PAUSES_SECONDS)
        while True:
            try:
                return self._try(body, most_bytes, deadline)
            except httpx.TimeoutException:
                raise TimedOut(
                    f"{self.subject} timed out after {seconds:g} s. The limit is set by "
                    "COVERSET_REMOTE_TIMEOUT_SECONDS."
                ) from None
            except httpx.ConnectError as error:
                cause = f"cannot be reached ({error})"
            except httpx.TransportError as error:
                cause = f"broke off its reply, or does not speak HTTP ({type(error).__name__})"
            except _Busy as busy:
                cause = str(busy)
            if not pauses or time.monotonic() + pauses[0] >= deadline:
                raise RemoteFailed(f"{self.subject} {cause}.")
            time.sleep(pauses.pop(0))

    def _try(self, body: bytes, most_bytes: int, deadline: float) -> bytes:
        timeout = httpx.Timeout(max(deadline - time.monotonic(), 0.001)).as_dict()
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=body, extensions={"timeout": timeout}
        )
        with closing(self._transport.handle_request(request)) as response:
            status, reply = response.status_code, bytearray()
            most_bytes = most_bytes if status == 200 else _MOST_ERROR_BYTES
            for piece in response.iter_raw():
                reply += piece
                if len(reply) > most_bytes:
                    break
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the reply is too slow")
        if status != 200:
            raise self._failure(status, reply)
        if len(reply) > most_bytes:
            raise RemoteFailed(
                f"{self.subject} sent over {most_bytes:,} bytes, far more than its probabilities."
            )
        return bytes(reply)

    def _failure(self, status: int, reply: bytearray) -> Exception:
        cause = f"answered HTTP {status}"
        if status in _BUSY:
            return _Busy(cause)
        if status in _REFUSING:
            return Refused(f"{self.subject} {cause}.", self._words(reply))
        if httpx.codes.is_redirect(status):
            return RemoteFailed(f"{self.subject} {cause}, a redirect. Register the final address.")
        return RemoteFailed(f"{self.subject} {cause}.{_HINTS.get(status, '')}")

    def _words(self, reply: bytearray) -> str:
        """The message in an error of either protocol, short and with no secret in it."""
        try:
            fields: Any = orjson.loads(reply)
            words = str(fields.get("error") or fields.get("message") or "")
        except (orjson.JSONDecodeError, AttributeError):
            return ""
        for secret in self._secrets:
            words = words.replace(secret, "***")
        if len(words) <= _QUOTED_START + _QUOTED_END:
            return words
        return f"{words[:_QUOTED_START]} … {words[-_QUOTED_END:]}"
