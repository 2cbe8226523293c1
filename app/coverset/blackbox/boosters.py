"""What XGBoost and LightGBM classifiers need beyond scikit-learn's interface."""

from typing import Any

from coverset.errors import IncompatibleModel, UnsafeModel, quote

LIBRARIES = {"xgboost": "XGBoost", "lightgbm": "LightGBM"}

# LightGBM's settings that name files or other machines. Each has aliases too.
_OUTSIDE_SETTINGS = (
    *("config", "data", "valid", "input_model", "output_model", "output_result", "convert_model"),
    *("forcedsplits_filename", "forcedbins_filename", "parser_config_file", "snapshot_freq"),
    *("machines", "num_machines", "machine_list_filename", "local_listen_port"),
)


def library_of(part: Any) -> str | None:
    """`xgboost` or `lightgbm` for an object of that package. Imports neither."""
    package: str = type(part).__module__.partition(".")[0]
    return package if package in LIBRARIES else None


def check_lightgbm_settings(settings: list[tuple[str, Any]]) -> None:
    outside = _lightgbm_aliases(*_OUTSIDE_SETTINGS)
    for name, value in settings:
        # LightGBM joins its settings into one string, so "=" in one of them could start another.
        if name in outside or "=" in f"{name}{value}":
            raise UnsafeModel(
                f"The LightGBM setting {quote(name)} could reach files or other machines from the "
                "server. Fit the model without it."
            )


def suit_to_folds(model: Any) -> None:
    """Drop what a fold cannot honour: a fixed number of classes, and a validation set."""
    if library_of(model) == "xgboost":
        model.early_stopping_rounds = None
        if str(model.objective).startswith("multi:"):
            model.objective = "binary:logistic"
            (vars(model).get("kwargs") or {}).pop("num_class", None)
    elif library_of(model) == "lightgbm":
        drop_lightgbm_settings(model, "early_stopping_round")
        if model.objective in (None, "binary", "multiclass", "softmax"):
            model.objective = None
            drop_lightgbm_settings(model, "num_class")


def drop_lightgbm_settings(model: Any, setting: str) -> None:
    """Remove a setting that the constructor does not list, under each of its names."""
    for name in _lightgbm_aliases(setting):
        model._other_params.pop(name, None)


def _lightgbm_aliases(*names: str) -> set[str]:
    from lightgbm.basic import _ConfigAliases

    return _ConfigAliases.get(*names)


def booster_names(model: Any) -> list[str] | None:
    """The names of the columns, if it was fitted on named ones."""
    if library_of(model) == "xgboost":
        names = model.get_booster().feature_names
        numbered = [str(position) for position in range(model.n_features_in_)]
    else:
        names = model.booster_.feature_name()
        numbered = [f"Column_{position}" for position in range(model.n_features_in_)]
    return None if names == numbered else names


def booster_categories(model: Any) -> dict[int, list[Any]]:
    """The categories of each column that was a pandas categorical, by position."""
    if library_of(model) == "xgboost":
        return _xgboost_categories(model.get_booster())
    categories = model.booster_.pandas_categorical
    if not categories:
        return {}
    positions = sorted(model.booster_.params.get("categorical_column", ()))
    if len(positions) != len(categories):
        raise IncompatibleModel(
            "The LightGBM model does not record which columns its categories belong to. Fit it "
            "with unordered pandas categoricals and categorical_feature='auto', or put an "
            "OrdinalEncoder before it."
        )
    return dict(zip(positions, categories, strict=True))


def _xgboost_categories(booster: Any) -> dict[int, list[Any]]:
    if "c" not in (booster.feature_types or ()):
        return {}
    # The arrays point into memory that is freed with `owner`, so it must outlive them.
    owner = booster.get_categories(export_to_arrow=True)
    columns = {at: known for at, (_, known) in enumerate(owner.to_arrow()) if known is not None}
    for known in columns.values():
        if known.type == "string" and not known.buffers()[2].to_pybytes().isascii():
            raise IncompatibleModel(
                "XGBoost garbles the names of categories with letters outside ASCII, so they "
                "cannot be matched. Put an OrdinalEncoder or a OneHotEncoder before it."
            )
    return {at: known.to_pylist() for at, known in columns.items()}
