"""Decision trees as plain arrays, which need no LightGBM to predict and outlive its versions."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import offsets_of, sum_by
from preflearn._utils.compilation import compiled, frozen, inlined
from preflearn._utils.types import Floats, Ints, Mask, Matrix

_CHUNK_VALUES = 1 << 20
_FEW_CELLS = 100_000  # Up to so many, making a matrix dense is quicker than slicing it.
_FEW_VISITS = 400_000  # Rows times trees. NumPy is done with so many before numba has loaded.
_ROWS_AT_ONCE = 256  # They stay in the cache while every tree visits them.


@dataclass(frozen=True, eq=False)
class Forest:
    """Tree t starts at the node `root[t]`, and adds the value of the leaf that a row reaches to its `label[t]`.

    A split sends a row to `left` if its feature is at most the `threshold`, or is a category whose bit is set in
    `masks[mask_start:mask_stop]`, 32 to a number. Children follow their parents, and a leaf has 0 for both.
    """

    root: Ints
    label: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    gap_goes_left: Mask
    """Where a missing value goes."""
    value: Floats
    """For a split, what it would add if it were a leaf."""
    mask_start: Ints
    mask_stop: Ints
    masks: Ints

    @classmethod
    def mean(cls, forests: Sequence["Forest"]) -> "Forest":
        first_nodes = offsets_of(np.array([len(forest.value) for forest in forests]))
        first_masks = offsets_of(np.array([len(forest.masks) for forest in forests]))
        moved = [
            replace(
                forest,
                root=forest.root + node,
                left=np.where(forest.left, forest.left + node, 0),
                right=np.where(forest.right, forest.right + node, 0),
                value=forest.value / len(forests),
                mask_start=forest.mask_start + mask,
                mask_stop=forest.mask_stop + mask,
            )
            for forest, node, mask in zip(forests, first_nodes, first_masks, strict=False)
        ]
        return cls(*(np.concatenate([getattr(forest, field.name) for forest in moved]) for field in fields(cls)))

    def first(self, n_trees: int) -> "Forest":
        if n_trees >= len(self.root):
            return self
        n_nodes = self.root[n_trees]
        per_node = {field.name for field in fields(self)} - {"root", "label", "masks"}
        nodes = {name: getattr(self, name)[:n_nodes] for name in per_node}
        return replace(self, root=self.root[:n_trees], label=self.label[:n_trees], **nodes)

    def baseline(self, n_labels: int) -> Floats:
        """Return the scores before any split is made."""
        return sum_by(self.label, self.value[self.root], n_labels)

    def scores(self, X: Matrix, n_labels: int) -> Floats:
        """Return what the splits add to the baseline."""
        scores = np.zeros((X.shape[0], n_labels))
        is_quick = "numba" not in sys.modules and X.shape[0] * len(self.root) <= _FEW_VISITS
        for part, rows in self._dense_chunks(X):
            if is_quick:
                np.add.at(scores[part].T, self.label, self.value[self._leaves(rows)])
            else:
                room = np.empty((2, _ROWS_AT_ONCE), dtype=np.uint32)
                _add_leaves(rows, self.root, self.label, self._splits, self.value, room, scores[part])
        return scores - self.baseline(n_labels)

    def contributions(self, X: Matrix, labels: Ints) -> Matrix:
        """Credit each split's change in value to its feature (Saabas's method), so that the parts sum to `scores`."""
        chunks = []
        for part, rows in self._dense_chunks(X):
            parts = np.zeros(rows.shape)
            own = np.array(labels[part], dtype=np.int64)
            _add_changes(rows, own, self.root, self.label, self._splits, self.value, parts)
            chunks.append(sparse.csr_array(parts))
        used = sparse.vstack(chunks, format="csr")
        return sparse.csr_array((used.data, self._columns[used.indices], used.indptr), shape=X.shape)

    def _leaves(self, rows: Floats) -> Ints:
        """Return the leaf that each row reaches, of shape (n_trees, n_rows). It is `_child` for all at once."""
        nodes = self.root.repeat(len(rows))
        moving = np.flatnonzero(self.left[nodes])
        while len(moving):
            node = nodes[moving]
            value = rows[moving % len(rows), self._splits[0][node]]
            goes_left = value <= self.threshold[node]
            if len(self.masks):
                n_words = self.mask_stop[node] - self.mask_start[node]
                goes_left[n_words > 0] = False
                is_coded = (value >= 0) & (value < 32 * n_words)
                word, bit = np.divmod(value[is_coded].astype(np.int64), 32)
                goes_left[is_coded] = self.masks[self.mask_start[node[is_coded]] + word] >> bit & 1
            goes_left = np.where(np.isnan(value), self.gap_goes_left[node], goes_left)
            nodes[moving] = np.where(goes_left, self.left[node], self.right[node])
            moving = moving[self.left[nodes[moving]] > 0]
        return nodes.reshape(-1, len(rows))

    @cached_property
    def _columns(self) -> Ints:
        return np.unique(np.append(self.feature, 0))

    @cached_property
    def _splits(self) -> tuple:
        """What the compiled loops read. Unsigned indices need no check for being negative."""
        column = np.searchsorted(self._columns, self.feature).astype(np.uint32)
        children = np.column_stack([self.right, self.left]).astype(np.uint32).ravel()
        return column, self.threshold, children, self.gap_goes_left, self.mask_start, self.mask_stop, self.masks

    def _dense_chunks(self, X: Matrix) -> Iterator[tuple[slice, Floats]]:
        """Yield some rows at a time, with only the columns that a split reads."""
        if sparse.issparse(X) and X.shape[0] * X.shape[1] <= _FEW_CELLS:
            X = X.toarray()
        step = max(1, _CHUNK_VALUES // len(self._columns))
        for start in range(0, X.shape[0], step):
            rows = X[start : start + step][:, self._columns]
            rows = rows.toarray() if sparse.issparse(rows) else rows
            yield slice(start, start + step), frozen(np.ascontiguousarray(rows, dtype=np.float64))


@inlined
def _child(X: Floats, row: int, node: int, splits: tuple) -> int:
    column, threshold, children, missing_goes_left, mask_start, mask_stop, masks = splits
    value = X[row, column[node]]
    goes_left = value <= threshold[node]
    if np.isnan(value):
        goes_left = missing_goes_left[node]
    elif len(masks) and mask_stop[node] > mask_start[node]:
        is_coded = 0 <= value < 32 * (mask_stop[node] - mask_start[node])
        goes_left = is_coded and (masks[mask_start[node] + int(value) // 32] >> int(value) % 32) & 1 == 1
    return children[np.uint64(2) * np.uint64(node) + np.uint64(goes_left)]


@compiled
def _add_leaves(X: Floats, root: Ints, label: Ints, splits: tuple, value: Floats, room: Ints, scores: Floats) -> None:
    """Rows go down a tree side by side, a level at a time, so that no branch waits for a split's outcome."""
    children = splits[2]
    nodes = room[0]
    moving = room[1]
    for start in range(0, len(X), len(nodes)):
        rows = X[start : start + len(nodes)]
        for tree in range(len(root)):
            for row in range(len(rows)):
                nodes[row] = root[tree]
                moving[row] = row
            n_moving = np.uint64(len(rows) if children[2 * root[tree]] else 0)
            while n_moving:
                n_before = n_moving
                n_moving = np.uint64(0)
                for at in range(n_before):
                    row = moving[at]
                    node = _child(rows, row, nodes[row], splits)
                    nodes[row] = node
                    moving[n_moving] = row
                    n_moving += np.uint64(children[np.uint64(2) * node] > 0)
            for row in range(len(rows)):
                scores[start + row, label[tree]] += value[nodes[row]]


@compiled
def _add_changes(X: Floats, wanted: Ints, root: Ints, label: Ints, splits: tuple, value: Floats, parts: Floats) -> None:
    column = splits[0]
    children = splits[2]
    for row in range(len(X)):
        for tree in range(len(root)):
            node = root[tree]
            while label[tree] == wanted[row] and children[2 * node]:
                child = _child(X, row, node, splits)
                parts[row, column[node]] += value[child] - value[node]
                node = child
