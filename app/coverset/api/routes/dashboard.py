"""The dashboard's page and files."""

import mimetypes
import os
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path

import xxhash
from fastapi import APIRouter, Response
from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import FileResponse
from starlette.staticfiles import PathLike, StaticFiles
from starlette.types import Scope

# Some systems call it plain text, which browsers refuse to run.
mimetypes.add_type("text/javascript", ".js")

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    # Browsers keep each file and ask by its ETag, so an upgrade never mixes old with new.
    "Cache-Control": "no-cache",
}


@lru_cache
def _etag(path: Path, _modified: float) -> str:
    """By content: Starlette's goes by time and size, which replicas and rebuilds get wrong."""
    return f'"{xxhash.xxh3_64_hexdigest(path.read_bytes())}"'


class _Files(StaticFiles):
    def get_path(self, scope: Scope) -> str:
        return str(scope["path_params"].get("file", "index.html"))

    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        if path != "plotly.min.js":
            return super().lookup_path(path)
        charts = str(distribution("plotly").locate_file(f"plotly/package_data/{path}"))
        return charts, Path(charts).stat()

    def file_response(
        self, full_path: PathLike, stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        etag = _etag(Path(full_path), stat_result.st_mtime)
        headers = {**_HEADERS, "ETag": f"W/{etag}"}
        if etag in Headers(scope=scope).get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return FileResponse(full_path, status_code, headers, stat_result=stat_result)


# Large pieces are compressed in threads, so that predictions do not wait for them.
_files = GZipMiddleware(
    _Files(packages=[("coverset", "dashboard")]), compresslevel=4, thread_minimum_size=2**14
)
router = APIRouter()
for _name, _path in {"dashboard": "/", "dashboard_file": "/static/dashboard/{file:path}"}.items():
    router.add_route(_path, _files, ["GET"], _name, include_in_schema=False)  # type: ignore[arg-type]
