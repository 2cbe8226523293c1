"""A version in memory."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from coverset.blackbox.base import BlackBox
from coverset.blackbox.kinds import KINDS
from coverset.conformal import Calibrator
from coverset.errors import NotCalibrated
from coverset.registry.records import CalibrationRecord, Version
from coverset.settings import Limits
from coverset.storage.blobs import Blobs

_View = TypeVar("_View")


class LoadedVersion:
    def __init__(
        self,
        version: Version,
        box: BlackBox,
        calibrator: Calibrator | None,
        limits: Limits,
        blobs: Blobs,
    ) -> None:
        self.version = version
        self.box = box
        self.limits = limits
        self.blobs = blobs
        self._calibrator = calibrator
        self.nbytes = box.nbytes + (calibrator.nbytes if calibrator else 0)
        self.last_used = 0.0
        self._views: dict[object, Any] = {}

    def derive(self, make: "Callable[[LoadedVersion], _View]") -> _View:
        """`make(self)`, worked out once and dropped along with this version."""
        if make not in self._views:
            self._views[make] = make(self)
        return cast(_View, self._views[make])

    def confirm(self) -> None:
        """Raise if its black box no longer runs the model that was calibrated."""
        KINDS[self.version.record.box.kind].confirm(self.box)

    @property
    def calibrated(self) -> tuple[CalibrationRecord, Calibrator]:
        record = self.version.record.calibration
        if record is None or self._calibrator is None:
            raise NotCalibrated(f"Calibrate {self.version} first; that makes a new version.")
        return record, self._calibrator
