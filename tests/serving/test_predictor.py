import gc
import weakref
from contextlib import closing

import pytest

from coverset.blackbox.declaration import Declaration
from coverset.errors import TooLarge
from coverset.service.calibrate import calibrate
from coverset.service.context import Service
from coverset.service.options import VersionOptions
from coverset.service.register import register_declared
from coverset.serving.predictor import PredictOptions, Predictor
from coverset.settings import Settings
from coverset.tables.read.json.source import JsonSource
from tests.samples import CLASSES, outputs


@pytest.fixture
def service(tmp_path):
    with closing(Service(Settings(models_dir=tmp_path, max_cells=300))) as service:
        register_declared(service, "m", Declaration(kind="probabilities", classes=CLASSES))
        source = JsonSource(service.settings, **outputs(50, 0))
        calibrate(service, "m", None, source, VersionOptions(activate=False))
        yield service


def test_a_deleted_version_leaves_memory_without_a_collection(service):
    gc.disable()
    try:
        predictor = service.cache.get("m", "2").derive(Predictor)
        predictor.predict(JsonSource(service.settings, rows=[[1, 0, 0]]), PredictOptions())
        held = [weakref.ref(each) for each in (predictor, predictor.calibrator.calibration)]
        del predictor
        assert all(each() for each in held)
        service.registry.delete_version("m", 2)
        service.cache.follow()
        assert not any(each() for each in held)
    finally:
        gc.enable()


def test_rows_times_classes_are_limited(service):
    predictor = service.cache.get("m", "2").derive(Predictor)
    source = JsonSource(Settings(), rows=outputs(101, 1)["rows"])
    with pytest.raises(TooLarge, match=r"303 probabilities .* COVERSET_MAX_CELLS"):
        predictor.predict(source, PredictOptions())
