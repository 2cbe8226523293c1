"""Imputers and encoders: the steps that take strings and missing cells."""

from typing import Any

import numpy as np
import pandas as pd

from coverset.arrays import Floats, Ints
from coverset.blackbox.compiled.instructions import Op, hashed_code
from coverset.blackbox.compiled.program import Features, Program
from coverset.blackbox.compiled.steps.arithmetic import require
from coverset.blackbox.sklearn.inputs import InputFormat

_REFUSE = np.inf
# Among strings, None is not NaN: an imputer of the one leaves the other alone.
_NONE = -0.5


def hand_over(program: Program, input_format: InputFormat) -> Features:
    """The model's input columns, in the form in which scikit-learn would be given them."""
    features = program.inputs[: len(input_format.slots)].copy()
    for i, slot in enumerate(input_format.slots):
        cell = features[i : i + 1]
        if slot.dtype == "float32":
            cell[:] = program.emit(Op.NARROW, cell, program.successors(cell))
        if slot.marker:
            marker = np.array([_code(program, cell[0], slot.marker[0])])
            cell[:] = program.emit(
                Op.FILL, cell, program.successors(cell), np.array([np.nan]), marker
            )
    return features


def simple_imputer(program: Program, step: Any, features: Features) -> Features:
    kept = ~pd.isna(step.statistics_) | step.keep_empty_features
    source = program.adjacent(features[kept])
    statistics = step.statistics_[kept].astype(step._fill_dtype)
    markers = np.array([_code(program, feature, step.missing_values) for feature in source])
    fills = np.array([_code(program, *pair) for pair in zip(source, statistics, strict=True)])
    program.note_edges(source, np.arange(len(source)), markers)
    outputs = [program.emit(Op.FILL, source, program.successors(source), markers, fills)]
    if step.add_indicator:
        flagged = program.adjacent(features[step.indicator_.features_])
        flags = program.allocate(len(flagged))
        for i in range(len(flags)):
            _lookup(program, flagged[i : i + 1], flags[i : i + 1], [step.missing_values], [1], 0)
        outputs.append(flags)
    return np.concatenate(outputs)


def ordinal_encoder(program: Program, step: Any, features: Features) -> Features:
    source = program.adjacent(features)
    target = program.allocate(len(source))
    other = step.unknown_value if step.handle_unknown == "use_encoded_value" else _REFUSE
    for i, categories in enumerate(step.categories_):
        codes = _grouped_codes(step, i).astype(np.float64)
        if i in step._missing_indices:
            codes[step._missing_indices[i]] = step.encoded_missing_value
        _lookup(program, source[i : i + 1], target[i : i + 1], categories, codes, other)
    program.sparse = False
    return target


def one_hot_encoder(program: Program, step: Any, features: Features) -> Features:
    source = program.adjacent(features)
    target = program.allocate(len(source))
    outputs = []
    for i, categories in enumerate(step.categories_):
        codes = _grouped_codes(step, i)
        # One more code than there are groups, for a value that sets no column.
        n_groups = int(codes.max()) + 1
        other: float = _REFUSE if step.handle_unknown == "error" else n_groups
        if step.handle_unknown in ("infrequent_if_exist", "warn") and _is_grouped(step, i):
            other = n_groups - 1
        _lookup(program, source[i : i + 1], target[i : i + 1], categories, codes, other)
        program.hot_codes[int(target["slot"][i])] = n_groups + 1
        columns = np.repeat(target[i : i + 1], n_groups)
        columns["hot"] = np.arange(n_groups)
        if step._drop_idx_after_grouping is not None:
            columns = columns[columns["hot"] != step._drop_idx_after_grouping[i]]
        outputs.append(columns)
    program.sparse = step.sparse_output
    return np.concatenate(outputs)


def _is_grouped(encoder: Any, i: int) -> bool:
    return bool(encoder._infrequent_enabled) and encoder._infrequent_indices[i] is not None


def _grouped_codes(encoder: Any, i: int) -> Ints:
    """Each category's code, once the infrequent ones share the last."""
    codes = np.arange(len(encoder.categories_[i]))
    if _is_grouped(encoder, i):
        mapping = encoder._default_to_infrequent_mappings[i]
        codes[: len(mapping)] = mapping
    require(codes.min() >= 0, "its codes are damaged")
    return codes


def _lookup(
    program: Program, source: Features, target: Features, values: Any, results: Any, other: float
) -> None:
    """Map one feature's `values` to `results`, and anything else to `other`."""
    feature = source[0]
    keys: Floats = np.array([_code(program, feature, value) for value in values])
    results = np.asarray(results, dtype=np.float64)
    missing = np.isnan(keys)
    if_missing = results[missing][-1] if missing.any() else other
    order = np.flatnonzero(~missing)[np.argsort(keys[~missing])]
    table = np.concatenate([results[order], [other, if_missing]])
    cost = 2 + np.log2(len(keys))
    ascending = np.append(keys[order], np.inf)
    program.emit(Op.LOOKUP, source, target, ascending, table, len(order), nanoseconds=cost)

    column = int(feature["column"])
    if feature["gain"] != 1 or feature["offset"] != 0:
        return
    known = {values[i] if feature["string"] else float(keys[i]) for i in order.tolist()}
    known.discard(None)
    program.hints.known[column] |= known
    if other == _REFUSE:
        program.hints.only[column] = program.hints.only.get(column, known) & known


def _code(program: Program, feature: np.void, value: Any) -> float:
    """What a feature's slot holds for a value."""
    if isinstance(value, str):
        require(feature["string"], f"it has the string {value!r} for a column of numbers")
        column = int(feature["column"])
        require(column >= 0, "it reads a column that the schema ignores")
        program.hints.known[column].add(value)
        position = program.category_positions[column].get(value)
        if position is not None:
            return float(position)
        program.hashes_strings = True
        return hashed_code(value)
    if value is None and feature["string"]:
        return _NONE
    if pd.isna(value):
        return np.nan
    require(not feature["string"], f"it has the number {value} for a column of strings")
    return float(value)
