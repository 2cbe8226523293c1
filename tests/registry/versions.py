"""Small real versions, made without a server."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from coverset.blackbox.precomputed import Precomputed
from coverset.blackbox.record import BoxRecord
from coverset.registry.records import VersionRecord
from coverset.service.calibrate import calibrate_engine, read_upload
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
    limits, draft = Settings(), Draft()
    source = JsonSource(limits, **outputs(40, seed))
    upload = read_upload(UNCALIBRATED, None, source, CalibrationOptions())
    engine = Precomputed(len(CLASSES), logits=False)
    return calibrate_engine(UNCALIBRATED, draft, limits, engine, upload, str)[0], draft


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
