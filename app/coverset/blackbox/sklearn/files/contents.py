"""Checks on what a model holds. skops checks types only, and native code trusts its arrays."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.ensemble._forest import BaseForest
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.neighbors import BallTree, KDTree, KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.svm._base import BaseLibSVM
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import Tree

from coverset.arrays import Bools, Ints
from coverset.blackbox.boosters.native import NativeModel
from coverset.blackbox.boosters.soundness import is_sound_xgboost, out_of_range, within
from coverset.blackbox.boosters.wrappers import check_lightgbm_settings, library_of
from coverset.errors import UnsafeModel
from coverset.export import parts

_GRIDS = {"param_grid", "param_distributions"}


def check_contents(model: Any) -> None:
    held = list(parts(model))
    has_lightgbm = any(library_of(part) == "lightgbm" for part in held)
    for part in held:
        name = type(part).__name__
        state = getattr(part, "__dict__", {})
        searched = list(_searched_settings(state))
        _check_settings(name, [*state.items(), *searched])
        if name == "LGBMClassifier":
            check_lightgbm_settings(list(part.get_params().items()))
        if has_lightgbm:
            check_lightgbm_settings([s for s in searched if not hasattr(s[1], "get_params")])
        if isinstance(part, NativeModel) and "file_" in state:
            part.open()
        if not _is_sound(part, state):
            raise out_of_range(name)


def _searched_settings(state: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The settings that a search would give to the models that it fits."""
    for attribute in _GRIDS & state.keys():
        grids = state[attribute]
        for grid in [grids] if isinstance(grids, dict) else grids:
            for path, values in grid.items():
                yield from ((path.rpartition("__")[2], value) for value in values)


def _check_settings(owner: str, settings: list[tuple[str, Any]]) -> None:
    for name, value in settings:
        if name == "memory" and value is not None:
            raise UnsafeModel(
                f"The model's {owner} has `memory=` set, so it would read and write files on the "
                "server. Set it to None and save the model again."
            )
        if name == "input" and value != "content":
            raise UnsafeModel(
                f"The model's {owner} takes file names as its input, so it would read files on "
                "the server. Fit it with input='content'."
            )


def _is_sound(part: Any, state: dict[str, Any]) -> bool:
    if type(part).__name__ == "Booster" and library_of(part) == "xgboost":
        return is_sound_xgboost(json.loads(part.save_raw("json"))["learner"])
    return all(
        is_sound(part)
        for kinds, fitted_mark, is_sound in _CHECKS
        if (fitted_mark is None or fitted_mark in state) and isinstance(part, kinds)
    )


def _sound_splits(splits: Bools, left: Ints, right: Ints, features: Ints, width: int) -> bool:
    """Whether each split reads a column that exists and leads on to later nodes, so walks end."""
    at = np.flatnonzero(splits)
    return (
        len(splits) > 0
        and within(features[at], width)
        and all(((side[at] > at) & (side[at] < len(splits))).all() for side in (left, right))
    )


def _sound_tree(tree: Any) -> bool:
    if not 0 < tree.node_count <= tree.capacity:
        return False
    left = tree.children_left
    return _sound_splits(left != -1, left, tree.children_right, tree.feature, tree.n_features)


def _sound_tree_owner(model: Any) -> bool:
    return bool(model.tree_.n_features == model.n_features_in_)


def _sound_forest(model: Any) -> bool:
    # An ensemble checks the width of its input once, and its trees do not check it again.
    trees = np.asarray(model.estimators_, dtype=object).flat
    return all(
        isinstance(tree.tree_, Tree) and tree.tree_.n_features == model.n_features_in_
        for tree in trees
    )


def _sound_boosting(model: Any) -> bool:
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return _sound_forest(model) and bool(start.shape[1] == model.estimators_.shape[1])


def _sound_histograms(model: Any) -> bool:
    width = model.n_features_in_
    categorical = model._bin_mapper.is_categorical_
    if len(categorical) != width or model._n_features != width:
        return False
    for stage in model._predictors:
        for tree in stage:
            nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
            splits = nodes["is_leaf"] == 0
            by_category = nodes[splits & (nodes["is_categorical"] != 0)]
            if not (
                _sound_splits(splits, nodes["left"], nodes["right"], nodes["feature_idx"], width)
                and within(by_category["bitset_idx"], len(bitsets))
                and bitsets.shape[1] == 8
                and categorical[by_category["feature_idx"]].all()
            ):
                return False
    return True


def _sound_svm(model: Any) -> bool:
    counts = model._n_support
    vectors, pairs = model._dual_coef_.shape[1], len(counts) * (len(counts) - 1) // 2
    if model.kernel == "precomputed":
        stored = within(model.support_, model.shape_fit_[0])
    else:
        stored = model.support_vectors_.shape == (vectors, model.n_features_in_)
    return bool(
        stored
        and len(model.support_) == vectors
        and model._dual_coef_.shape[0] == len(counts) - 1
        and len(model._intercept_) == pairs
        and len(model._probA) == len(model._probB)
        and len(model._probA) in (0, pairs)
        and (
            not hasattr(model, "classes_")
            or (
                within(counts, vectors + 1)
                and counts.sum() == vectors
                and len(counts) == len(model.classes_)
            )
        )
    )


def _sound_search_tree(tree: Any) -> bool:
    points, order, nodes, bounds, _, _, n_nodes, *_ = tree.__getstate__()
    splits = np.flatnonzero(nodes["is_leaf"] == 0)
    sides = 2 if isinstance(tree, KDTree) else 1
    return bool(
        n_nodes == len(nodes) > 0
        and bounds.shape == (sides, len(nodes), points.shape[1])
        and len(order) == len(points)
        and within(order, len(points))
        and within(nodes["idx_start"], len(points) + 1)
        and within(nodes["idx_end"], len(points) + 1)
        and within(2 * splits + 2, len(nodes))
    )


def _sound_neighbours(model: Any) -> bool:
    rows = model._fit_X.shape[0]
    return bool(
        model.outputs_2d_
        or (
            len(model._y) == model.n_samples_fit_ == rows
            and model._fit_X.shape[1] == model.n_features_in_
            and within(model._y, len(model.classes_))
        )
    )


def _sound_sparse(matrix: Any) -> bool:
    try:
        matrix.check_format(full_check=True)
    except ValueError:
        return False
    return True


# The types, the attribute that only a fitted one has, and the check.
_CHECKS: list[tuple[Any, str | None, Any]] = [
    (Tree, None, _sound_tree),
    (BaseDecisionTree, "tree_", _sound_tree_owner),
    (BaseForest, "estimators_", _sound_forest),
    (BaseGradientBoosting, "estimators_", _sound_boosting),
    (BaseHistGradientBoosting, "_predictors", _sound_histograms),
    (BaseLibSVM, "support_", _sound_svm),
    ((KDTree, BallTree), None, _sound_search_tree),
    ((KNeighborsClassifier, RadiusNeighborsClassifier), "_y", _sound_neighbours),
    ((scipy.sparse.sparray, scipy.sparse.spmatrix), None, _sound_sparse),
]
