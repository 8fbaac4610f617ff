"""Categories that have parents, and routing a row to the deepest one that is sure enough."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array, Floats
from preflearn.io import FileError, Reading, Role, as_table, listed, telling_columns, warn_of_case

PRECISIONS = np.arange(1, 101) / 100
_CUTS = np.linspace(1, 0.01, 199)


def read_parents(data: Any) -> dict[str, str | None]:
    if isinstance(data, Mapping):
        data = pl.DataFrame({"label": canonical_ids(list(data)), "parent": canonical_ids(list(data.values()))})
    table = as_table(data, Reading())
    parent = Role("parent").guess(table, "parent")
    label = Role("label; child, category, class").guess(table, "label", [parent])
    if label is None or parent is None:
        raise FileError(table.path, f"a tree needs the columns label and parent. {telling_columns(table.columns)}")
    rows = pl.DataFrame({"label": canonical_ids(table.names(label)), "parent": canonical_ids(table.text(parent))})
    is_other = rows.select(pl.col("parent").ne_missing(pl.first("parent")).over("label")).to_series()
    table.refuse(is_other, "{} has another parent too. Keep one.", rows["label"])
    warn_of_case(rows["parent"].drop_nulls())
    parents = dict(rows.rows())
    for start in parents:
        path = [start]
        while (above := parents.get(path[-1])) is not None:
            if above in path:
                cycle = listed(path[path.index(above) :])
                raise FileError(table.path, f"the parents of {cycle} form a cycle. Leave the top one's parent empty.")
            path.append(above)
    return parents


class LabelTree:
    """Levels count from 1 at the top. A root above all the model's labels says nothing, and is no level."""

    def __init__(self, parents: Mapping[str, str | None], labels: Sequence[str]) -> None:
        self._parents = parents
        self._known = {*parents, *parents.values()}
        self._roots: set[str] = set()
        self._roots = set.intersection(*(set(path[:-1]) for path in self.paths(labels)))
        self._paths = self.paths(labels)
        self.n_levels = max(map(len, self._paths))

    def paths(self, labels: Sequence[str]) -> list[list[str]]:
        """Return each label's ancestors from the top, and then itself."""
        names = canonical_ids(labels).to_list()
        if missing := [name for name in dict.fromkeys(names) if name not in self._known]:
            raise InputError(
                f"`parents` lacks the labels {listed(missing)}. Give each a row, if need be with no parent."
            )
        found = {}
        for name in set(names):
            path = [name]
            while (above := self._parents.get(path[0])) is not None and above not in self._roots:
                path.insert(0, above)
            found[name] = path
        return [found[name] for name in names]

    def likeliest(self, chances: Floats, level: int) -> tuple[Array, Floats]:
        """Return each row's likeliest category of a level, and its chance: the sum of those of its labels."""
        labels = [number for number, path in enumerate(self._paths) if len(path) >= level]
        names, columns = np.unique([self._paths[number][level - 1] for number in labels], return_inverse=True)
        sums = chances @ sparse.csr_array((np.ones(len(labels)), (labels, columns)), (len(self._paths), len(names)))
        return names[sums.argmax(axis=1)].astype(object), sums.max(axis=1)

    def upper_levels(self, chances: Floats) -> tuple[Array, Floats]:
        """Return `likeliest` for each level but the last, as columns."""
        found = [self.likeliest(chances, level) for level in range(1, max(self.n_levels, 2))]
        return np.column_stack([names for names, _ in found]), np.column_stack([sums for _, sums in found])

    def are_right(self, named: Array, true: Sequence[str]) -> Array:
        """`named` has a row for each true label."""
        return np.array([[name in path for name in row] for row, path in zip(named, self.paths(true), strict=True)])


def deepest(chances: Floats, cut: float) -> Array:
    """Return each row's last column that reaches the cut, or −1."""
    return np.max(np.where(chances >= cut, np.arange(chances.shape[1]), -1), axis=1)


def route_cuts(label_chances: Floats, chances: Floats, is_right: Array, of_labels: metrics.Acceptance) -> Floats:
    """For each of `PRECISIONS`, return the cut at which parents reach it, where the label is not accepted."""
    levels = np.array([deepest(chances, cut) for cut in _CUTS])
    is_routed = levels >= 0
    is_hit = is_routed & is_right[np.arange(len(is_right)), levels]
    cuts = []
    for precision in PRECISIONS:
        is_left = label_chances < of_labels.at(precision)[0]
        counts = np.count_nonzero(is_routed & is_left, axis=1)
        hits = np.count_nonzero(is_hit & is_left, axis=1)[counts > 0]
        own = counts[counts > 0]
        cuts.append(min(metrics.Acceptance(_CUTS[counts > 0], hits / own, own, own).at(precision)[0], 2))
    return np.array(cuts, dtype=float)
