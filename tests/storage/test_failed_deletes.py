"""Deletes that a store refuses."""

import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from coverset.registry.registry import Registry
from coverset.settings import Settings
from tests.registry.versions import publish
from tests.servers import wait_for


class WithoutBulkDeletes(BaseHTTPRequestHandler):
    """As little of S3 as the store needs. A POST gets 501."""

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"0"')
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self):
        self.server.objects[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200)

    def do_GET(self):
        if "list-type" in self.path:
            return self.answer(200, b"<ListBucketResult></ListBucketResult>")
        with suppress(KeyError):
            return self.answer(200, self.server.objects[self.path])
        return self.answer(404)

    def do_DELETE(self):
        if self.server.delete_status == 204:
            self.server.objects.pop(self.path, None)
        self.answer(self.server.delete_status)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), WithoutBulkDeletes) as server:
        server.objects = {}
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
            monkeypatch.setenv(name, "dummy")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def failures(cause):
    return REGISTRY.get_sample_value("coverset_blob_delete_failures_total", {"cause": cause}) or 0


@pytest.mark.parametrize(("status", "cause"), [(403, "refused"), (405, "outage")])
def test_a_failed_delete_is_logged_counted_and_retried(bucket, tmp_path, status, cause):
    with closing(Registry(Settings(models_dir=tmp_path, blob_url="s3://b/p"))) as registry:
        kept = publish(registry, "kept", seed=1).record.blobs
        before, counted = set(bucket.objects), failures(cause)
        publish(registry, "gone", seed=2)
        bucket.delete_status = status
        with capture_logs() as logs:
            registry.delete_model("gone")
        assert all(map(registry.blobs.read, kept))
        assert {entry["event"] for entry in logs} == {"blob_delete_failed"}
        assert failures(cause) == counted + len(logs)
        assert set(bucket.objects) > before

        bucket.delete_status = 204
        wait_for(lambda: registry.blobs.sweep() or set(bucket.objects) == before, "a retry", 10)


def test_a_blob_that_cannot_be_deleted_holds_up_no_other(registry):
    stuck, *others = sorted(publish(registry).record.blobs)
    delete = registry.store.delete

    def refuse_one(digest):
        if digest == stuck:
            raise PermissionError("locked")
        delete(digest)

    registry.store.delete = refuse_one
    registry.delete_model("m")
    assert others
    assert registry.store.names() == {stuck}
    del registry.store.delete
    registry.blobs.sweep()
    assert registry.store.names() == set()
