"""Decision trees, forests and both kinds of gradient boosting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from coverset.arrays import Floats, Ints
from coverset.blackbox.compiled.instructions import Op
from coverset.blackbox.compiled.program import Features, Program
from coverset.blackbox.compiled.steps.arithmetic import constants, require, scale
from coverset.blackbox.compiled.steps.categories import ordinal_encoder
from coverset.blackbox.compiled.steps.packing import (
    NO_TURNS,
    Ensemble,
    Turns,
    emit_trees,
    float_bounds,
    split_features,
)


def forest(program: Program, model: Any, features: Features) -> Features:
    """Probabilities of a forest, or of one tree."""
    require(model.n_outputs_ == 1, "it has several outputs")
    members = getattr(model, "estimators_", [model])
    leaves = [member.tree_.value[member.tree_.children_left < 0, 0] for member in members]
    start = constants(program, np.zeros(len(model.classes_)))
    total = _classic_trees(program, members, features, start, np.concatenate(leaves))
    return scale(program, total, over=len(members))


def gradient_boosting(program: Program, model: Any, features: Features) -> Features:
    is_prior = type(model.init_) is DummyClassifier and model.init_.strategy == "prior"
    require(is_prior or model.init_ == "zero", "it has an init estimator")
    start = constants(program, model._raw_predict_init(np.zeros((1, len(features))))[0])
    members = model.estimators_.ravel()
    values = np.concatenate([member.tree_.value[:, 0, 0] for member in members])
    return _classic_trees(program, members, features, start, model.learning_rate * values)


def _classic_trees(
    program: Program, members: Sequence[Any], features: Features, start: Features, values: Floats
) -> Features:
    def joined(name: str) -> Any:
        return np.concatenate([getattr(member.tree_, name) for member in members])

    left = joined("children_left")
    trees = Ensemble(
        sizes=np.array([member.tree_.node_count for member in members]),
        is_split=left >= 0,
        left=left,
        right=joined("children_right"),
        feature=joined("feature"),
        threshold=joined("threshold"),
        missing_left=joined("missing_go_to_left") != 0,
        n_samples=joined("n_node_samples"),
    )
    source, position = split_features(program, trees, features)
    bounds = float_bounds(program, source, trees.threshold[trees.is_split])
    return emit_trees(program, trees, source, start, position, bounds, values)


def hist_gradient_boosting(program: Program, model: Any, features: Features) -> Features:
    n_categories = np.zeros(len(features), np.int64)
    if model._preprocessor is not None:
        # The model encodes its categorical columns itself, and moves them to the front.
        encoder = model._preprocessor.named_transformers_["encoder"]
        encoded = ordinal_encoder(program, encoder, features[model.is_categorical_])
        features = np.concatenate([encoded, features[~model.is_categorical_]])
        n_categories[: len(encoded)] = [
            len(categories) - (i in encoder._missing_indices)
            for i, categories in enumerate(encoder.categories_)
        ]
    predictors = [predictor for iteration in model._predictors for predictor in iteration]
    nodes = np.concatenate(
        [predictor.nodes for predictor in predictors], dtype=predictors[0].nodes.dtype
    )
    trees = Ensemble(
        sizes=np.array([len(predictor.nodes) for predictor in predictors]),
        is_split=nodes["is_leaf"] == 0,
        left=nodes["left"].astype(np.int64),
        right=nodes["right"].astype(np.int64),
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        # A categorical split reads the key that has missing values after the last category.
        missing_left=(nodes["missing_go_to_left"] != 0) & (nodes["is_categorical"] == 0),
        n_samples=nodes["count"].astype(np.int64),
    )
    source, position = split_features(program, trees, features)
    splits = nodes[trees.is_split]
    bounds, most_cuts = _rank_bounds(program, source, position, splits, n_categories)
    turns = NO_TURNS
    if splits["is_categorical"].any():
        sets = [predictor.raw_left_cat_bitsets for predictor in predictors]
        first_sets = np.cumsum([0, *map(len, sets)])[:-1]
        set_of = (np.repeat(first_sets, trees.sizes) + nodes["bitset_idx"])[trees.is_split]
        turns, bounds = _turns(
            splits, bounds, most_cuts, np.concatenate(sets), set_of, n_categories
        )
    start = constants(program, model._baseline_prediction[0])
    return emit_trees(program, trees, source, start, position, bounds, nodes["value"], turns)


def _rank_bounds(
    program: Program, source: Features, position: Ints, splits: Any, n_categories: Ints
) -> tuple[Ints, int]:
    """Bounds for `x <= threshold` in float64, and the largest key. A category's key is its code."""
    bounds = np.zeros(len(splits), np.int64)
    cuts: list[Floats] = []
    order = np.argsort(position, kind="stable")
    counts = np.bincount(position)
    for end, count in zip(np.cumsum(counts), counts, strict=True):
        members = order[end - count : end]
        if size := n_categories[splits["feature_idx"][members[0]]]:
            cuts.append(np.arange(size, dtype=np.float64))
        else:
            distinct, bounds[members] = np.unique(
                splits["num_threshold"][members], return_inverse=True
            )
            cuts.append(distinct)
    starts = np.cumsum([0, *map(len, cuts)])
    joined = np.concatenate([np.empty(0), *cuts])
    program.emit(Op.RANK_KEYS, source, source[:0], starts, joined, nanoseconds=6 * len(source))
    return bounds, max(map(len, cuts), default=0)


def _turns(
    splits: Any, ranks: Ints, most_cuts: int, sets: Any, set_of: Ints, n_categories: Ints
) -> tuple[Turns, Ints]:
    """A table of turns, 1 for right, and each split's offset into it.

    Splits on numbers share one step from left to right. A split on categories has its own entries.
    """
    step = np.repeat(np.array([1, 0, 1], np.uint8), [1, most_cuts + 1, most_cuts])
    offsets = 1 + most_cuts - ranks
    categorical = splits["is_categorical"] != 0
    sizes = n_categories[splits["feature_idx"][categorical]]
    require(sizes.min() > 0, "its categories are damaged")
    goes_left = np.unpackbits(sets[set_of[categorical]].view(np.uint8), axis=1, bitorder="little")
    goes_left[np.arange(len(sizes)), sizes] = splits["missing_go_to_left"][categorical] != 0
    entries = 1 - goes_left[np.arange(goes_left.shape[1]) <= sizes[:, None]]
    offsets[categorical] = len(step) + np.cumsum(sizes + 1) - (sizes + 1)
    return np.concatenate([step, entries]), offsets
