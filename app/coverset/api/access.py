"""Who may call what."""

import ipaddress
import re
from functools import lru_cache

from coverset.errors import Forbidden, Unauthorized, quote
from coverset.registry.history import LOCAL
from coverset.registry.keys import key_digest, stored_digests
from coverset.service.context import Service

_OPEN = re.compile(r"/(|livez|readyz|v2/health/(live|ready)|docs|openapi\.json|static/.*)")
# Requests that send rows, and still change no model.
_READ_ONLY_POSTS = re.compile(
    r"/models/[^/]+/((predict_set|evaluate)(/file)?|invocations)"
    r"|/v2/models/[^/]+(/versions/[^/]+)?/infer"
)
_HOST = re.compile(rb"(?:\[([0-9A-Fa-f:.]+)\]|([^:\[\]]+))(?::\d+)?")
_ACTOR_DIGITS = 8


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_open(method: str, path: str) -> bool:
    return method in ("GET", "HEAD") and _OPEN.fullmatch(path) is not None


def _digests(keys: tuple[str, ...]) -> set[str]:
    return {key_digest(key.encode()) for key in keys}


class Access:
    def __init__(self, service: Service) -> None:
        settings = service.settings
        stored = stored_digests(service.registry.database)
        # Configured keys replace the generated one, which is the way out if that is lost.
        self._admins = _digests(settings.admin_keys) or set(stored)
        self._readers = _digests(settings.predict_keys) | self._admins
        self._on_loopback = is_loopback(settings.host)
        self._needs_keys = bool(self._readers) or not self._on_loopback
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}
        self._is_own_host = lru_cache(maxsize=64)(self._check_host)

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> str:
        """Refuse the request, or give its actor."""
        if self._on_loopback:
            self._refuse_other_sites(headers)
        if not self._needs_keys or is_open(method, path):
            return LOCAL
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        # Looking up a hash tells a timing attack nothing about any key.
        digest = key_digest(key.strip()) if scheme.lower() == b"bearer" else None
        if digest is None or digest not in self._readers:
            raise Unauthorized("Send a valid key, as `Authorization: Bearer KEY`.")
        reads = method in ("GET", "HEAD") or (method == "POST" and _READ_ONLY_POSTS.fullmatch(path))
        if not reads and digest not in self._admins:
            raise Forbidden("A predict key may predict and read. This needs an admin key.")
        return digest[:_ACTOR_DIGITS]

    def _refuse_other_sites(self, headers: dict[bytes, bytes]) -> None:
        """A web page can reach loopback directly, or by pointing its own name at it."""
        host = headers.get(b"host", b"localhost")
        if not self._is_own_host(host):
            raise Forbidden(
                f"The Host {quote(host.decode('latin-1'))} is not this server's. "
                "Behind a proxy, add its name to COVERSET_ALLOWED_HOSTS."
            )
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Forbidden(f"Pages of {quote(origin.decode('latin-1'))} may not call this server.")

    def _check_host(self, header: bytes) -> bool:
        parts = _HOST.fullmatch(header)
        name = (parts[1] or parts[2]).decode("latin-1").lower() if parts else ""
        return is_loopback(name) or name in self._allowed_hosts
