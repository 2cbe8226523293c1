"""LightGBM's text files."""

import json
import re
from collections.abc import Sequence
from typing import Any, Self

from coverset.arrays import Floats, Ints
from coverset.blackbox.boosters.native import NativeModel, Predict, no_classifier
from coverset.blackbox.boosters.soundness import END_OF_TREES, check_lightgbm_text, lightgbm_fields
from coverset.blackbox.boosters.wrappers import place_categories
from coverset.errors import UnsafeModel
from coverset.tables.schema import Label

_OBJECTIVES = ("binary", "multiclass", "multiclassova", "cross_entropy")
# The settings that shape the trees. No other reaches LightGBM, so none names a file or a machine.
_LEARNING = """
    boosting data_sample_strategy learning_rate num_leaves seed max_depth min_data_in_leaf
    min_sum_hessian_in_leaf bagging_fraction pos_bagging_fraction neg_bagging_fraction bagging_freq
    bagging_seed feature_fraction feature_fraction_bynode feature_fraction_seed extra_trees
    extra_seed max_delta_step lambda_l1 lambda_l2 linear_lambda min_gain_to_split drop_rate max_drop
    skip_drop xgboost_dart_mode uniform_drop drop_seed top_rate other_rate min_data_per_group
    max_cat_threshold cat_l2 cat_smooth max_cat_to_onehot monotone_constraints
    monotone_constraints_method monotone_penalty feature_contri cegb_tradeoff cegb_penalty_split
    cegb_penalty_feature_lazy cegb_penalty_feature_coupled path_smooth interaction_constraints
    use_quantized_grad num_grad_quant_bins quant_train_renew_leaf stochastic_rounding linear_tree
    max_bin max_bin_by_feature min_data_in_bin bin_construct_sample_cnt data_random_seed
    enable_bundle use_missing zero_as_missing feature_pre_filter is_unbalance scale_pos_weight
    sigmoid boost_from_average
"""
# The file writes these as 0 and 1, and LightGBM reads them only as false and true.
_SWITCHES = """
    extra_trees xgboost_dart_mode uniform_drop use_quantized_grad quant_train_renew_leaf
    stochastic_rounding linear_tree enable_bundle use_missing zero_as_missing feature_pre_filter
    is_unbalance boost_from_average
"""
_PLAIN_VALUE = re.compile(r"[\w.,+\-\[\]]+")


class LightGBMModel(NativeModel):
    library = "lightgbm"

    @classmethod
    def read(cls, data: bytes, classes: Sequence[Label] | None) -> Self:
        text = data.decode().lstrip().replace("\r\n", "\n")
        _, ended, rest = text.partition(END_OF_TREES)
        recorded = dict(re.findall(r"^\[(\w+): (.+)\]$", rest, re.MULTILINE))
        named = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
        # Without its last line, codes would be taken for the categories themselves.
        if not ended or ("\nparameters:" in rest and "\nend of parameters" not in rest):
            raise UnsafeModel("The LightGBM file is cut short. Save the model again.")
        header, *trees = lightgbm_fields(text)
        objective = header.get("objective", "custom").split()[0]
        if objective not in _OBJECTIVES:
            raise no_classifier(objective)
        categoricals = _categorical_positions(header, recorded)
        settings = {
            "objective": objective,
            "rounds": len(trees) // int(header["num_tree_per_iteration"]),
            "categoricals": categoricals,
            "learning": _learning(recorded),
        }
        model = cls(settings, lacking=_lacking(recorded))
        model._note_classes(range(max(2, int(header["num_class"]))), classes)
        model._note_columns(header["feature_names"].split(" "), int(header["max_feature_idx"]) + 1)
        model.categories_ = place_categories(categoricals, json.loads(named[1]) if named else None)
        model.file_ = _trees_alone(text).encode()
        model.open()
        return model

    def _load(self) -> Predict:
        from lightgbm import Booster

        text = _trees_alone(self.file_.decode())
        check_lightgbm_text(text)
        booster = Booster(model_str=text)
        return lambda rows: booster.predict(self._numbers(rows), num_threads=1, verbose=-1)

    def _train(self, rows: Any, codes: Ints, weights: Floats | None) -> bytes:
        from lightgbm import Dataset, train

        settings, n_classes = self.settings or {}, len(self.classes_)
        params: dict[str, Any] = {
            name: value == "1" if name in _SWITCHES.split() else value
            for name, value in _learning(settings["learning"]).items()
        }
        objective = settings["objective"]
        if objective not in _OBJECTIVES:
            raise no_classifier(objective)
        if n_classes > 2 or objective.startswith("multiclass"):
            objective = objective if objective == "multiclassova" else "multiclass"
            params["num_class"] = n_classes
        params |= {"objective": objective, "num_threads": 1, "verbose": -1}
        categoricals = list(map(int, settings["categoricals"]))
        data = Dataset(self._numbers(rows), codes, weight=weights, categorical_feature=categoricals)
        return _trees_alone(train(params, data, settings["rounds"]).model_to_string()).encode()


def _trees_alone(text: str) -> str:
    """Without the settings, and without the offsets, which could point past what was checked."""
    trees = text.partition(END_OF_TREES)[0]
    return re.sub(r"(?m)^tree_sizes=.*\n", "", trees) + END_OF_TREES + "\n"


def _learning(recorded: dict[str, str]) -> dict[str, str]:
    known = (name for name in _LEARNING.split() if _PLAIN_VALUE.fullmatch(recorded.get(name, "")))
    return {name: recorded[name] for name in known}


def _categorical_positions(header: dict[str, str], recorded: dict[str, str]) -> list[int]:
    if re.fullmatch(r"\d+(,\d+)*", stated := recorded.get("categorical_feature", "")):
        return sorted(map(int, stated.split(",")))
    ranges = header["feature_infos"].split()
    return [at for at, values in enumerate(ranges) if values != "none" and values[0] != "["]


def _lacking(recorded: dict[str, str]) -> str | None:
    if "learning_rate" not in recorded:
        return "This LightGBM file does not record the settings that grew its trees."
    for name in ("forcedsplits_filename", "forcedbins_filename"):
        if name in recorded:
            return f"The model was trained with `{name}`, and that file is not part of it."
    return None
