"""The body of `_createmodel`, for the learning-to-rank plugin of Elasticsearch and OpenSearch."""

import json
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from preflearn._utils.errors import InputError
from preflearn.exporters._description import Description, Written
from preflearn.exporters._inputs import Inputs
from preflearn.exporters._search_engines import (
    LARGEST,
    Split,
    feature_weights,
    level_notes,
    offset_note,
    require_one_score,
    splits_of,
)
from preflearn.io import listed

Unmatched = Literal["zero", "right", "missing"]
Node = dict[str, Any]

_MAX_NODES = 600_000  # About 60 MB, where the engines take a request of at most 100 MB.
_VERSIONS = {
    "zero": "OpenSearch up to 3.1 and Elasticsearch's plugin before 2024",
    "right": "OpenSearch 3.2 to 3.7",
    "missing": "OpenSearch from 3.8 and Elasticsearch's plugin since 2024",
}


def to_elasticsearch(
    model: Description, name: str, unmatched: Unmatched | None = None, with_missing: Sequence[str] | None = None
) -> Written:
    require_one_score(model, "elasticsearch")
    kind = "model/linear" if model.forest is None else "model/xgboost+json"
    definition, notes = _linear(model) if model.forest is None else _trees(model, unmatched, with_missing)
    text = json.dumps(definition, allow_nan=False, separators=(",", ":"))
    body = {"model": {"name": name, "model": {"type": kind, "definition": text}}}
    return Written(json.dumps(body).encode() + b"\n", notes)


def _linear(model: Description) -> tuple[dict[str, float], list[str]]:
    weights, notes = feature_weights(model)
    return weights, [*notes, "Lucene allows no negative score. If one may occur, add a constant feature to lift it."]


def _trees(
    model: Description, unmatched: Unmatched | None, with_missing: Sequence[str] | None
) -> tuple[list[Node], list[str]]:
    forest = model.forest
    assert forest is not None
    splits = _splits(model, with_missing)
    if unmatched not in get_args(Unmatched):
        choices = "; ".join(f"{choice} for {versions}" for choice, versions in _VERSIONS.items())
        raise InputError(
            "Versions of the plugin differ in where a tree sends a feature whose query does not match. "
            f"Say which you run, with `unmatched`: {choices}."
        )
    unlike_zero = [split.feature for split in splits.values() if split.gap_goes_left != (split.threshold >= 0)]
    if unmatched == "zero" and unlike_zero:
        raise InputError(
            f"The trees tell a missing value from 0 in {listed(dict.fromkeys(unlike_zero))}, and this version of the "
            "plugin cannot. Write 0 for the missing values in the data, and train again."
        )

    # Lucene allows no negative score, so a last tree lifts the lowest possible one to above 0.
    lowest = np.minimum.reduceat(np.where(forest.left, np.inf, forest.value), forest.root).sum()
    lift = float(np.ceil(-lowest) + 1)
    writer = _TreeWriter(model, splits, missing_goes_right=unmatched == "right")
    trees = [*map(writer.branch, forest.root.tolist()), writer.leaf(lift)]
    notes = [offset_note(lift - model.intercept[0]), *level_notes(model.inputs)]
    if unmatched == "right":
        notes.append(
            f"Repeated branches take it from {len(forest.value):,} nodes to {writer.n_nodes:,}. "
            "Check that it fits in the plugin's cache, ltr.caches.max_mem."
        )
    else:
        notes.append(f"It is not for {_VERSIONS['right']}. Export it again before you move to one of those.")
    return trees, notes


def _splits(model: Description, with_missing: Sequence[str] | None) -> dict[int, Split]:
    """Where training had no missing values, a query that did not match was logged as 0, and so goes where 0 does."""
    splits = splits_of(model, "elasticsearch")
    had_missing = _had_missing(model.inputs, with_missing)
    return {
        node: split if split.feature in had_missing else split._replace(gap_goes_left=bool(split.threshold >= 0))
        for node, split in splits.items()
    }


def _had_missing(inputs: Inputs, with_missing: Sequence[str] | None) -> set[str]:
    names = [number.name for number in inputs.numbers]
    is_recorded = not any(np.isnan(number.fill) for number in inputs.numbers)
    if is_recorded:
        if with_missing is not None:
            raise InputError("This model knows which features had missing values. Leave out with_missing.")
        return {names[at] for at in inputs.flagged}
    if with_missing is None:
        raise InputError(
            "Trees fitted in Python do not record which features had missing values in training. "
            "Name those in preflearn.export(..., with_missing=[...]), or pass an empty list."
        )
    if unknown := [name for name in with_missing if name not in names]:
        raise InputError(f"with_missing names {listed(unknown)}, but the features are {listed(names)}.")
    return set(with_missing)


class _TreeWriter:
    """Writes trees as XGBoost dumps them.

    With `missing_goes_right` the plugin ignores a split's `missing` branch: NaN is below no threshold, so it goes
    right. Where it should go left, a second split parts it from the numbers and leads to a copy of the left branch.
    """

    def __init__(self, model: Description, splits: dict[int, Split], *, missing_goes_right: bool) -> None:
        assert model.forest is not None
        self._forest = model.forest
        self._splits = splits
        self._missing_goes_right = missing_goes_right
        self.n_nodes = 0

    def branch(self, node: int, depth: int = 0, is_missing: dict[str, bool] | None = None) -> Node:
        """`is_missing` holds what the path to this node has settled about its features."""
        if node not in self._splits:
            return self.leaf(float(self._forest.value[node]))
        is_missing = is_missing or {}
        feature, threshold, gap_goes_left = self._splits[node]
        left = int(self._forest.left[node])
        right = int(self._forest.right[node])
        if is_missing.get(feature):
            return self.branch(left if gap_goes_left else right, depth, is_missing)

        if not self._missing_goes_right:
            yes = self.branch(left, depth + 1)
            no = self.branch(right, depth + 1)
            return self._split(feature, threshold, depth, yes, no, gap_goes_left)

        with_number = is_missing | {feature: False}
        yes = self.branch(left, depth + 1, with_number)
        if gap_goes_left and feature not in is_missing:
            numbers = self.branch(right, depth + 2, with_number)
            copy = self.branch(left, depth + 2, is_missing | {feature: True})
            no = self._split(feature, LARGEST, depth + 1, numbers, copy, False)
        else:
            no = self.branch(right, depth + 1, is_missing)
        return self._split(feature, threshold, depth, yes, no, False)

    def leaf(self, value: float) -> Node:
        return {"nodeid": self._new_id(), "leaf": value}

    def _split(self, feature: str, threshold: np.float32, depth: int, yes: Node, no: Node, gap_goes_left: bool) -> Node:
        return {
            "nodeid": self._new_id(),
            "depth": depth,
            "split": feature,
            "split_condition": float(np.nextafter(threshold, LARGEST)),  # Only values below it go left.
            "yes": yes["nodeid"],
            "no": no["nodeid"],
            "missing": (yes if gap_goes_left else no)["nodeid"],
            "children": [yes, no],
        }

    def _new_id(self) -> int:
        self.n_nodes += 1
        if self._missing_goes_right and self.n_nodes > _MAX_NODES:
            raise InputError(
                f"For {_VERSIONS['right']} the trees must repeat branches, and would exceed {_MAX_NODES:,} nodes. "
                "Train fewer trees. Or make every feature match, by putting its query under should in a bool query "
                "with a filter of match_all, and export with `unmatched='zero'`."
            )
        return self.n_nodes
