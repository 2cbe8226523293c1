"""XGBoost's JSON and UBJSON files."""

import json
from collections.abc import Sequence
from typing import Any, Self

from scipy.special import expit, softmax

from coverset.blackbox.boosters.native import NativeModel, Predict, no_classifier
from coverset.blackbox.boosters.soundness import is_sound_xgboost, out_of_range
from coverset.blackbox.boosters.wrappers import xgboost_categories
from coverset.errors import IncompatibleModel
from coverset.tables.schema import Label

_BINARY = ("binary:logistic", "binary:logitraw", "reg:logistic")


class XGBoostModel(NativeModel):
    library = "xgboost"

    @classmethod
    def read(cls, data: bytes, classes: Sequence[Label] | None) -> Self:
        if data.lstrip()[1:].lstrip().startswith(b'"'):
            # XGBoost takes JSON with white space at its start for UBJSON.
            data = b"{" + data.lstrip()[1:].lstrip()
        booster, learner = _booster(data)
        objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
        if int(sizes.get("num_target", 1)) > 1:
            raise IncompatibleModel(
                "The model predicts several labels for each row. A prediction set covers one "
                "label: fit a model for each output."
            )
        if int(sizes["num_class"]) < 2 and objective not in _BINARY:
            raise no_classifier(objective)
        model = cls(
            lacking="An XGBoost file holds the trees, but not the settings that grew them. To "
            "refit with those, upload the XGBClassifier as a skops file."
        )
        model._note_classes(range(max(2, int(sizes["num_class"]))), classes)
        model._note_columns(booster.feature_names, booster.num_features())
        model.categories_ = xgboost_categories(booster)
        # Without names it was fitted on an array, whose numbers are the codes themselves.
        if "c" in (booster.feature_types or ()) and booster.feature_names and not model.categories_:
            raise IncompatibleModel(
                "The file has categorical columns but not their categories, which XGBoost keeps "
                "from version 3.1 on. Fit it again with that, or serve it through `coverset wrap`."
            )
        if (best := booster.attr("best_iteration")) and not _is_linear(learner):
            booster = booster[: int(best) + 1]
        model.file_ = bytes(booster.save_raw("ubj"))
        model.open()
        return model

    def _load(self) -> Predict:
        from xgboost import DMatrix

        booster, learner = _booster(self.file_)
        linear = _is_linear(learner)

        def predict(rows: Any) -> Any:
            numbers = self._numbers(rows)
            if linear:
                matrix = DMatrix(numbers, nthread=1)
                margins = booster.predict(matrix, output_margin=True, validate_features=False)
            else:
                margins = booster.inplace_predict(numbers, predict_type="margin")
            margins = margins.astype(float).reshape(len(numbers), -1)
            return expit(margins) if margins.shape[1] == 1 else softmax(margins, axis=1)

        return predict


def _booster(data: bytes) -> tuple[Any, dict[str, Any]]:
    from xgboost import Booster

    booster = Booster({"nthread": 1}, model_file=bytearray(data))
    learner = json.loads(booster.save_raw("json"))["learner"]
    if not is_sound_xgboost(learner):
        raise out_of_range("Booster")
    return booster, learner


def _is_linear(learner: dict[str, Any]) -> bool:
    return bool(learner["gradient_booster"]["name"] == "gblinear")
