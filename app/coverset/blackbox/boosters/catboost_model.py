"""CatBoost's binary files."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from coverset.arrays import Floats, Ints
from coverset.blackbox.boosters.cbm import check_cbm
from coverset.blackbox.boosters.native import NativeModel, Predict, no_classifier
from coverset.errors import IncompatibleModel
from coverset.tables.schema import Label, spell
from coverset.tables.spelling import MISSING

_OBJECTIVES = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll")
# The settings that shape the trees. No other reaches CatBoost, so none names a file or a machine.
_LEARNING = """
    depth l2_leaf_reg model_size_reg rsm border_count feature_border_type fold_permutation_block
    per_float_feature_quantization nan_mode counter_calc_method leaf_estimation_iterations
    leaf_estimation_method leaf_estimation_backtracking random_seed ctr_leaf_count_limit
    store_all_simple_ctr max_ctr_complexity has_time allow_const_label auto_class_weights
    one_hot_max_size random_strength random_score_type ignored_features bagging_temperature
    fold_len_multiplier final_ctr_computation_mode approx_on_full_history boosting_type simple_ctr
    combinations_ctr per_feature_ctr ctr_description ctr_target_border_count bootstrap_type
    subsample mvs_reg sampling_frequency sampling_unit grow_policy min_data_in_leaf max_leaves
    score_function monotone_constraints feature_weights penalties_coefficient learning_rate
    first_feature_use_penalties per_object_feature_penalties model_shrink_rate model_shrink_mode
    langevin diffusion_temperature posterior_sampling boost_from_average tokenizers dictionaries
    feature_calcers text_processing
"""
_PROBE_ROWS = 128
_UNSEEN = "an unseen value"
_BOOLEANS = (("true", "false"), ("True", "False"), ("TRUE", "FALSE"))
_BITS = ("1", "0")


class CatBoostModel(NativeModel):
    library = "catboost"

    # For each categorical column, the model's own spellings of true, false and a missing cell.
    spellings_: dict[int, dict[str, str]]

    @classmethod
    def read(cls, data: bytes, classes: Sequence[Label] | None) -> Self:
        booster = _booster(data)
        params = json.loads(dict(booster.get_metadata()).get("params", "{}"))
        objective = params.get("loss_function", {}).get("type", "unknown")
        own = booster.classes_.tolist()
        # Summed models keep their classes and lose their settings.
        if objective not in _OBJECTIVES and (params or not own):
            raise no_classifier(objective)
        if booster.get_embedding_feature_indices():
            raise IncompatibleModel(
                "The model has embedding features, and a cell holds one value. Give each number a "
                "column of its own, or serve it through `coverset wrap`."
            )
        model = cls()
        model._note_classes(own or (0, 1), classes)
        model._note_columns(booster.feature_names_, len(booster.feature_names_))
        model.settings = {
            "categoricals": booster.get_cat_feature_indices(),
            "texts": booster.get_text_feature_indices(),
        }
        if "flat_params" in params:
            model.settings |= _training(booster, params, model.labels)
        else:
            model.lacking = "This CatBoost file does not record the settings that grew its trees."
        model.file_, model.categories_ = data, {}
        model.spellings_ = _spellings(booster)
        model.open()
        return model

    @property
    def string_columns(self) -> list[int]:
        settings = self.settings or {}
        return [*settings["categoricals"], *settings["texts"]]

    def _pool(self, rows: Any, codes: Ints | None = None, weights: Floats | None = None) -> Any:
        from catboost import Pool

        settings = self.settings or {}
        cells = np.array(rows, dtype=object if self.string_columns else np.float64)
        for at in self.string_columns:
            spelt = self.spellings_.get(at, {})
            texts = ("" if pd.isna(cell) else cell for cell in cells[:, at])
            cells[:, at] = [spelt.get(text, text) for text in texts]
        return Pool(
            cells,
            codes,
            cat_features=settings["categoricals"],
            text_features=settings["texts"] or None,
            weight=weights,
            feature_names=list(getattr(self, "feature_names_in_", ())) or None,
            thread_count=1,
        )

    def _load(self) -> Predict:
        booster = _booster(self.file_)
        return lambda rows: booster.predict(self._pool(rows), "Probability", thread_count=1)

    def _train(self, rows: Any, codes: Ints, weights: Floats | None) -> bytes:
        from catboost import CatBoost

        settings, labels = self.settings or {}, self.classes_.tolist()
        params = _learning(settings["learning"])
        objective = settings["objective"]
        if len(labels) > 2 and not objective.startswith("MultiClass"):
            objective = "MultiClass"
        if by_label := settings["class_weights"]:
            params["class_weights"] = [by_label.get(spell(label), 1) for label in labels]
        params |= {"loss_function": objective, "iterations": settings["rounds"], "thread_count": 1}
        booster = CatBoost(params | {"allow_writing_files": False, "logging_level": "Silent"})
        # A file's True and a request's true are one category.
        self.spellings_ = dict.fromkeys(settings["categoricals"], _spelt_as(_BOOLEANS[0]))
        try:
            booster.fit(self._pool(rows, codes, weights))
        except Exception as error:
            raise ValueError(error) from error
        with tempfile.TemporaryDirectory() as folder:
            booster.save_model(path := str(Path(folder, "model.cbm")))
            return Path(path).read_bytes()


def _booster(data: bytes) -> Any:
    from catboost import CatBoost

    check_cbm(data)
    return CatBoost().load_model(blob=data)


def _learning(recorded: dict[str, Any]) -> dict[str, Any]:
    return {name: recorded[name] for name in _LEARNING.split() if name in recorded}


def _training(booster: Any, params: dict[str, Any], labels: Sequence[Label]) -> dict[str, Any]:
    stated = params["flat_params"]
    # Left out, it would follow from the number of rounds, which early stopping has changed.
    rate = {"learning_rate": params["boosting_options"]["learning_rate"]}
    weights = params["data_processing_options"].get("class_weights") or ()
    if "auto_class_weights" in stated:
        weights = ()
    return {
        "objective": stated.get("loss_function", params["loss_function"]["type"]),
        "rounds": booster.tree_count_,
        "learning": rate | _learning(stated),
        "class_weights": dict(zip(map(spell, labels), weights, strict=False)),
    }


def _spellings(booster: Any) -> dict[int, dict[str, str]]:
    """The file keeps only hashes of its categories. One that it knows changes some answer."""
    categoricals = booster.get_cat_feature_indices()
    random = np.random.default_rng(0)
    rows = np.full((_PROBE_ROWS, len(booster.feature_names_)), _UNSEEN, dtype=object)
    for at, borders in booster.get_borders().items():
        rows[:, at] = random.choice([-np.inf, *borders, np.inf], _PROBE_ROWS)

    def answers(at: int, text: str) -> Any:
        changed = rows.copy()
        changed[:, at] = text
        return booster.predict(changed, "RawFormulaVal", thread_count=1)

    def spellings(at: int) -> dict[str, str]:
        unseen = answers(at, _UNSEEN)

        def first_known(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
            known = (g for g in groups if any((answers(at, text) != unseen).any() for text in g))
            return next(known, ())

        # A column that knows a 2 holds no booleans.
        booleans = first_known(_BOOLEANS) or (() if first_known([("2",)]) else first_known([_BITS]))
        missing = first_known((text,) for text in sorted(MISSING))
        return _spelt_as(booleans) | dict(zip([""], missing, strict=False))

    return {at: spellings(at) for at in categoricals}


def _spelt_as(booleans: tuple[str, ...]) -> dict[str, str]:
    return {given: own for pair in _BOOLEANS for given, own in zip(pair, booleans, strict=False)}
