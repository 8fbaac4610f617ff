"""LightGBM itself: its import, and its text format of a model."""

import importlib
import re
from types import ModuleType

import numpy as np

from preflearn._utils.arrays import offsets_of, run_ids
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats
from preflearn.scorers._forest import Forest

# The bits of a split's decision_type.
_IS_CATEGORY = 1
_MISSING_GOES_LEFT = 2
_HAS_SEEN_MISSING = 8


def import_lightgbm() -> ModuleType:
    try:
        return importlib.import_module("lightgbm")
    except OSError as error:
        raise InputError(
            f"LightGBM cannot load its OpenMP library ({error}). Install it with `brew install libomp` on macOS, "
            "or `apt-get install libgomp1` on Debian and Ubuntu."
        ) from None


def read_forest(model: str, n_labels: int) -> Forest:
    """Convert `Booster.model_to_string()`, whose trees take the labels in turn. Splits go before leaves."""
    trees = model.partition("end of trees")[0]

    def numbers(key: str, dtype: type = np.int64) -> Array:
        return np.array(" ".join(re.findall(rf"\n{key}=(.*)", trees)).split(), dtype=dtype)

    n_leaves = numbers("num_leaves")
    starts = offsets_of(2 * n_leaves - 1)
    tree = run_ids(starts)
    first_leaf = starts[:-1] + n_leaves - 1
    is_split = np.arange(len(tree)) < first_leaf[tree]
    owner = tree[is_split]
    kind = numbers("decision_type")

    def per_node(of_splits: Array, of_leaves: Array | int = 0) -> Array:
        values = np.empty(len(tree), dtype=of_splits.dtype)
        values[is_split] = of_splits
        values[~is_split] = of_leaves
        return values

    def children(key: str) -> Array:
        child = numbers(key)  # Leaf i is written as −1 − i.
        return np.where(child < 0, first_leaf[owner] - 1 - child, starts[owner] + child)

    left = children("left_child")
    right = children("right_child")
    threshold: Floats = np.nan_to_num(numbers("threshold", float))
    # Where training had no missing value, one follows most of the rows. LightGBM would take it for 0.
    leaf_counts = [
        line if size > 1 else "0" for line, size in zip(re.findall(r"\nleaf_count=(.*)", trees), n_leaves, strict=True)
    ]
    count = per_node(numbers("internal_count"), np.array(" ".join(leaf_counts).split(), dtype=np.int64))
    missing_goes_left = np.where(kind & _HAS_SEEN_MISSING, kind & _MISSING_GOES_LEFT > 0, count[left] > count[right])

    # A split by category has, in place of a threshold, the number of its mask within its tree.
    is_category = kind & _IS_CATEGORY > 0
    n_masks = numbers("num_cat")
    sizes = np.diff(numbers("cat_boundaries"))
    bounds = offsets_of(sizes[sizes > 0])  # Each tree's boundaries start again from 0.
    mask = offsets_of(n_masks)[owner[is_category]] + threshold[is_category].astype(np.int64)
    mask_start, mask_stop = np.zeros((2, len(kind)), dtype=np.int64)
    mask_start[is_category] = bounds[mask]
    mask_stop[is_category] = bounds[mask + 1]
    return Forest(
        root=starts[:-1],
        label=np.arange(len(n_leaves)) % n_labels,
        feature=per_node(numbers("split_feature")),
        threshold=per_node(threshold),
        left=per_node(left),
        right=per_node(right),
        gap_goes_left=per_node(missing_goes_left & ~is_category),
        value=per_node(numbers("internal_value", float), numbers("leaf_value", float)),
        mask_start=per_node(mask_start),
        mask_stop=per_node(mask_stop),
        masks=numbers("cat_threshold"),
    )
