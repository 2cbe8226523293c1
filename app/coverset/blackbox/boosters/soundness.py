"""Bounds checks on the trees of XGBoost and LightGBM, whose native code trusts them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverset.errors import UnsafeModel

END_OF_TREES = "\nend of trees"
_PER_LIGHTGBM_NODE = ("left_child", "right_child", "split_feature", "threshold", "decision_type")


def out_of_range(name: str) -> UnsafeModel:
    return UnsafeModel(
        f"The model's {name} has an index or an array size out of range, so the file is damaged "
        "or was edited. Save the model again."
    )


def within(indices: NDArray[Any], size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


def is_sound_xgboost(learner: dict[str, Any]) -> bool:
    """`learner` is that part of the booster's JSON."""
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    model = booster.get("gbtree", booster)["model"]
    outputs = max(1, int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    width, trees = int(sizes["num_feature"]), model.get("trees", ())
    return (
        within(np.array(model.get("tree_info", [])), outputs)
        and within(np.array(model.get("iteration_indptr", [])), len(trees) + 1)
        and len(booster.get("weight_drop", trees)) == len(trees)
        and ("weights" not in model or len(model["weights"]) == (width + 1) * outputs)
        and all(_sound_xgboost_tree(tree, width) for tree in trees)
    )


def _sound_xgboost_tree(tree: dict[str, Any], width: int) -> bool:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    splits = left != -1
    children = np.concatenate([left[splits], right[splits]])
    # Pruning reuses nodes, so a child may precede its parent. With one parent each, walks end.
    return (
        within(children - 1, len(left) - 1)
        and len(np.unique(children)) == len(children)
        and bool((right[splits] == left[splits] + 1).all())
        and within(np.array(tree["split_indices"])[splits], width)
    )


def lightgbm_fields(text: str) -> list[dict[str, str]]:
    """Those of the header, then those of each tree."""
    return [
        dict(line.split("=", 1) for line in block.split("\n") if "=" in line)
        for block in text.replace("\r", "\n").partition(END_OF_TREES)[0].split("\nTree=")
    ]


def check_lightgbm_text(text: str) -> None:
    """Check a saved model before LightGBM reads it: reading alone follows its indices."""
    header, *trees = lightgbm_fields(text)
    outputs, width = header["num_class"], int(header["max_feature_idx"]) + 1
    stated = re.findall(r"num_class:(\S*)", header.get("objective", ""))
    if not (
        {header["num_tree_per_iteration"], *stated} == {outputs}
        and int(outputs) > 0
        and len(trees) % int(outputs) == 0
        and all(_sound_lightgbm_tree(tree, width) for tree in trees)
    ):
        raise out_of_range("Booster")


def _sound_lightgbm_tree(fields: dict[str, str], width: int) -> bool:
    def read(name: str) -> NDArray[Any]:
        return np.array(fields.get(name, "").split(), dtype=float)

    leaves = int(fields["num_leaves"])
    nodes = np.arange(leaves - 1)
    by_category = read("decision_type") % 2 == 1
    # A negative child is a leaf, counted from -1.
    return (
        all(len(read(name)) == len(nodes) for name in _PER_LIGHTGBM_NODE)
        and len(read("leaf_value")) == leaves
        and all(
            ((side > nodes) & (side < len(nodes)) | (side < 0) & (side >= -leaves)).all()
            for side in (read("left_child"), read("right_child"))
        )
        and within(read("split_feature"), width)
        and within(read("leaf_features"), width)
        and within(read("threshold")[by_category], int(fields["num_cat"]))
        and within(read("cat_boundaries"), len(read("cat_threshold")) + 1)
    )
