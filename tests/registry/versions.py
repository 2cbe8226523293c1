"""Small real versions, made without a server."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

from coverset.blackbox.precomputed import Precomputed
from coverset.registry.records import BoxRecord, VersionRecord
from coverset.service.calibrate import calibrate_box, read_upload
from coverset.service.options import CalibrationOptions
from coverset.settings import Settings
from coverset.storage.blobs import Draft
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Column, Schema
from tests.samples import CLASSES, outputs

UNCALIBRATED = VersionRecord(
    BoxRecord("probabilities", Schema(tuple(map(Column, CLASSES))), tuple(CLASSES))
)


def calibrated(seed):
    """A record and its blobs. Another seed gives other blobs."""
    service = SimpleNamespace(settings=Settings())
    draft, source = Draft(), JsonSource(service.settings, **outputs(40, seed))
    upload = read_upload(UNCALIBRATED, None, source, CalibrationOptions())
    box = Precomputed(len(CLASSES), logits=False)
    result = calibrate_box(service, draft, UNCALIBRATED.box, box, upload.rows, str, upload.options)
    return VersionRecord(UNCALIBRATED.box, result.record), draft


def publish(registry, name="m", seed=0, activate=True, **options):
    return registry.publish(name, *calibrated(seed), activate=activate, **options)


def at_once(n, work):
    """`work(0)` to `work(n - 1)`, in threads that start together."""
    barrier = Barrier(n)

    def run(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(n) as threads:
        return list(threads.map(run, range(n)))
