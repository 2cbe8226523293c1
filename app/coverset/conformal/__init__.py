"""The statistics of Romano, Sesia and Candès (2020). Arrays in, arrays out."""

from coverset.conformal.calibrator import Calibrator
from coverset.conformal.decisions import Decisions
from coverset.conformal.folds import assign_folds
from coverset.conformal.scores import Score, ScoreFunction
from coverset.conformal.shift import Target
from coverset.conformal.spec import CalibrationSpec
from coverset.conformal.strata import RowStrata
from coverset.conformal.thresholds import Calibration, Sets

__all__ = [
    "Calibration",
    "CalibrationSpec",
    "Calibrator",
    "Decisions",
    "RowStrata",
    "Score",
    "ScoreFunction",
    "Sets",
    "Target",
    "assign_folds",
]
