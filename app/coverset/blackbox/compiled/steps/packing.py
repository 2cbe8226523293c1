"""Packs trees into the nodes that `kernels.trees` walks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coverset.arrays import Bools, Floats, Ints
from coverset.blackbox.compiled.instructions import PANEL, Op
from coverset.blackbox.compiled.program import Features, Program
from coverset.blackbox.compiled.steps.arithmetic import require

Turns = NDArray[np.uint8]

# A table of turns starts with a 1; this stands for none.
NO_TURNS: Turns = np.zeros(1, np.uint8)

_NOTED_EDGES = 512


@dataclass
class Ensemble:
    """The nodes of all trees, end to end. Children are numbered within their own tree."""

    sizes: Ints
    is_split: Bools
    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    n_samples: Ints

    @property
    def roots(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes


def split_features(program: Program, trees: Ensemble, features: Features) -> tuple[Features, Ints]:
    """The features that the trees use, and the position among them of each split's."""
    feature, threshold = trees.feature[trees.is_split], trees.threshold[trees.is_split]
    busiest = np.argsort(-trees.n_samples[trees.is_split])[:_NOTED_EDGES]
    program.note_edges(features, feature[busiest], threshold[busiest])
    used, position = np.unique(feature, return_inverse=True)
    source = program.numbers(features[used])
    program.key_words = max(program.key_words, 1 + 2 * len(source))
    return source, position


def float_bounds(program: Program, source: Features, thresholds: Floats) -> Ints:
    """Bounds for `float32(x) <= threshold`."""
    program.emit(Op.FLOAT_KEYS, source, source[:0], nanoseconds=len(source) / 3)
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    bits = (below + np.float32(0)).view(np.int32).astype(np.int64)
    return (bits ^ ((bits >> 31) | 0x80000000)) & 0xFFFFFFFF


def emit_trees(
    program: Program,
    trees: Ensemble,
    source: Features,
    target: Features,
    position: Ints,
    bounds: Ints,
    values: Floats,
    turns: Turns = NO_TURNS,
) -> Features:
    """Add the leaves to `target`. `values` is (nodes,) if boosted, else (leaves, outputs)."""
    places, distances = _arrange(trees)
    key_bits = (2 * len(source)).bit_length()
    require(distances.max(initial=0) < 1 << (32 - key_bits), "its trees are too large")
    keys = 1 + position + len(source) * ~trees.missing_left[trees.is_split]
    nodes = np.zeros((len(places), 2), np.uint32)
    nodes[places[trees.is_split]] = np.column_stack([bounds, distances << key_bits | keys])
    leaves = places[~trees.is_split]
    boosted = values.ndim == 1
    if boosted:
        table = np.zeros(len(places))
        table[places] = values
        # The second turn is always to the left.
        nodes[leaves, 0] = 1
    else:
        require(values.shape[1] == len(target), "its leaves do not match its classes")
        table, nodes[leaves, 0] = _share_leaves(values, trees.n_samples[~trees.is_split])

    depth = trees.n_samples[trees.is_split].sum() / trees.n_samples[trees.roots].sum()
    per_tree = 2 + 0.8 * depth + (0 if boosted else len(target) / 8)
    arguments = (len(trees.sizes), key_bits, boosted, trees.roots, nodes, turns, table)
    return program.emit(
        Op.TREES, source, target, *arguments, nanoseconds=len(trees.sizes) * per_tree
    )


def _arrange(trees: Ensemble) -> tuple[Ints, Ints]:
    """Each node's place, with siblings side by side, and each split's distance to its children."""
    tree = np.repeat(np.arange(len(trees.sizes)), trees.sizes)[trees.is_split]
    roots = trees.roots
    # A tree has one node more than twice its splits.
    left = 2 * np.arange(len(tree)) + tree + 1
    places = np.full(len(trees.is_split), -1)
    places[roots] = roots
    places[trees.left[trees.is_split] + roots[tree]] = left
    places[trees.right[trees.is_split] + roots[tree]] = left + 1
    distances = left - places[trees.is_split]
    is_whole = len(places) == 2 * len(tree) + len(roots) and places.min() >= 0
    require(is_whole and (distances > 0).all(), "its trees are damaged")
    return places, distances


def _share_leaves(values: Floats, n_samples: Ints) -> tuple[Floats, Ints]:
    """The distinct rows of `values`, the busiest first for the cache, and each leaf's offset."""
    width = values.shape[1]
    rows = np.ascontiguousarray(values).view(f"V{8 * width}").ravel()
    _, first, which = np.unique(rows, return_index=True, return_inverse=True)
    require(len(first) * width < 1 << 32, "its trees are too large")
    order = np.argsort(-np.bincount(which, n_samples), kind="stable")
    table = np.concatenate([values[first[order]].ravel(), np.zeros(PANEL)])
    return table, np.argsort(order)[which] * width
