"""What XGBoost and LightGBM classifiers need beyond scikit-learn's interface."""

from typing import Any

from coverset.errors import IncompatibleModel, UnsafeModel, quote

LIBRARIES = ("xgboost", "lightgbm")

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
        model.early_stopping_rounds = model.callbacks = None
        if str(model.objective).startswith("multi:"):
            model.objective = "binary:logistic"
            (vars(model).get("kwargs") or {}).pop("num_class", None)
    elif library_of(model) == "lightgbm":
        drop_lightgbm_settings(model, "early_stopping_round")
        if model.objective in (None, "binary", "multiclass", "softmax"):
            model.objective = None
            drop_lightgbm_settings(model, "num_class")


def keep_to_one_thread(model: Any) -> None:
    """Each library has other names for `n_jobs`, which would win over it."""
    if library_of(model) == "xgboost":
        (vars(model).get("kwargs") or {}).pop("nthread", None)
        vars(model).pop("nthread", None)
        model.set_params(n_jobs=1)
    else:
        drop_lightgbm_settings(model, "num_threads")
        model.set_params(n_jobs=1, verbose=-1)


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
        return xgboost_categories(model.get_booster())
    if not (categories := model.booster_.pandas_categorical):
        return {}
    return place_categories(sorted(model.booster_.params.get("categorical_column", ())), categories)


def place_categories(positions: list[int], categories: list[Any] | None) -> dict[int, list[Any]]:
    """LightGBM lists its categorical columns in one place, and their categories in another."""
    if not categories:
        return {}
    if len(positions) != len(categories):
        raise IncompatibleModel(
            "The LightGBM model does not record which columns its categories belong to. Fit it "
            "with unordered pandas categoricals and categorical_feature='auto', or put an "
            "OrdinalEncoder before it."
        )
    return dict(zip(positions, categories, strict=True))


def xgboost_categories(booster: Any) -> dict[int, list[Any]]:
    if "c" not in (booster.feature_types or ()):
        return {}
    # The arrays point into memory that is freed with `owner`, so it must outlive them.
    owner = booster.get_categories(export_to_arrow=True)
    listed = () if owner.empty() else owner.to_arrow()
    columns = {at: known for at, (_, known) in enumerate(listed) if known is not None}
    for known in columns.values():
        if known.type == "string" and not known.buffers()[2].to_pybytes().isascii():
            raise IncompatibleModel(
                "XGBoost garbles the names of categories with letters outside ASCII, so they "
                "cannot be matched. Put an OrdinalEncoder or a OneHotEncoder before it."
            )
    return {at: known.to_pylist() for at, known in columns.items()}
