"""The dashboard's page and files."""

import gzip
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import xxhash
from fastapi import APIRouter, Request, Response

import coverset
from coverset.errors import NotFound, quote

router = APIRouter(include_in_schema=False)

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    # Browsers keep each file and ask by its ETag, so an upgrade never mixes old with new.
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}


@dataclass(frozen=True)
class _Asset:
    media_type: str
    etag: str
    compressed: bytes


@cache
def _paths() -> dict[str, Path]:
    own = (Path(coverset.__file__).parent / "dashboard").iterdir()
    charts = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return {path.name: path for path in (*own, charts) if path.suffix in _MEDIA_TYPES}


@cache
def _asset(name: str) -> _Asset:
    if (path := _paths().get(name)) is None:
        raise NotFound(f"The dashboard has no file {quote(name)}.")
    content = path.read_bytes()
    etag = f'W/"{xxhash.xxh3_64_hexdigest(content)}"'
    return _Asset(_MEDIA_TYPES[path.suffix], etag, gzip.compress(content, compresslevel=6))


@router.api_route("/static/dashboard/{name}", methods=["GET", "HEAD"])
def dashboard_file(request: Request, name: str) -> Response:
    asset = _asset(name)
    headers = {**_HEADERS, "ETag": asset.etag}
    if asset.etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(gzip.decompress(asset.compressed), 200, headers, asset.media_type)
    headers["Content-Encoding"] = "gzip"
    return Response(asset.compressed, 200, headers, asset.media_type)


@router.api_route("/", methods=["GET", "HEAD"])
def dashboard(request: Request) -> Response:
    return dashboard_file(request, "index.html")
