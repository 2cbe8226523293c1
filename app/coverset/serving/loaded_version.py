"""A version in memory."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from coverset.blackbox.base import BlackBox
from coverset.conformal import Calibration
from coverset.errors import NotCalibrated
from coverset.registry.records import CalibrationRecord, Version
from coverset.settings import Limits
from coverset.storage.packing import unpack

_View = TypeVar("_View")


def unpack_calibration(record: CalibrationRecord, n_classes: int, scores: bytes) -> Calibration:
    arrays = unpack(scores)
    return Calibration(
        arrays["plausibilities"],
        n_classes,
        record.score,
        method=record.method,
        scope=record.options.scope,
        folds=arrays.get("folds"),
        strata=arrays.get("strata"),
        confidence=record.options.confidence,
        n_groups=len(record.group_names),
    )


class LoadedVersion:
    def __init__(
        self, version: Version, box: BlackBox, calibration: Calibration | None, limits: Limits
    ) -> None:
        self.version = version
        self.box = box
        self.limits = limits
        self._calibration = calibration
        self.nbytes = box.nbytes + (calibration.nbytes if calibration else 0)
        self.last_used = 0.0
        self._views: dict[object, Any] = {}

    def derive(self, make: "Callable[[LoadedVersion], _View]") -> _View:
        """`make(self)`, worked out once and dropped along with this version."""
        if make not in self._views:
            self._views[make] = make(self)
        return cast(_View, self._views[make])

    @property
    def calibrated(self) -> tuple[CalibrationRecord, Calibration]:
        record = self.version.record.calibration
        if record is None or self._calibration is None:
            raise NotCalibrated(f"Calibrate {self.version} first; that makes a new version.")
        return record, self._calibration
