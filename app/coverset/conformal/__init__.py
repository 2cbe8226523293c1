"""The statistics of Romano, Sesia and Candès (2020). Arrays in, arrays out."""

from coverset.conformal.folds import assign_folds
from coverset.conformal.scores import Score
from coverset.conformal.thresholds import Calibration, Sets

__all__ = ["Calibration", "Score", "Sets", "assign_folds"]
