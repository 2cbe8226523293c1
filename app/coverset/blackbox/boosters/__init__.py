"""XGBoost, LightGBM and CatBoost: their scikit-learn wrappers, and their own files."""

from coverset.blackbox.boosters.wrappers import LIBRARIES, library_of, suit_to_folds

__all__ = ["LIBRARIES", "library_of", "suit_to_folds"]
