"""The arguments of a fit, before the features are encoded."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Ints, Matrix
from preflearn.io import Table


@dataclass(frozen=True)
class Examples:
    table: Table
    """A row for each target."""
    y: Any
    options: dict[str, Any] = field(default_factory=dict)
    """Further arguments of `fit`."""
    groups: Array | None = None
    """An id per target, shared by those that are alike, and so are held out and resampled together."""
    items: Table | None = None
    """The rows that have the features, if y holds pairs of those."""
    y_of_all: Any = None
    """The targets of all the examples, if these are a part of them."""

    @property
    def feature_rows(self) -> Table:
        return self.table if self.items is None else self.items

    def sample(self, X: Matrix, rows: Ints | None = None) -> Sample:
        """Return the arguments of `fit`, for some targets or for all."""
        whole = Sample(X, self.y, self.options)
        return whole if rows is None else whole.take(rows, None if self.items is None else X)

    def take(self, rows: Ints) -> Self:
        """Keep some targets, whose numbers must rise."""
        is_kept = np.zeros(len(self.table), dtype=bool)
        is_kept[rows] = True
        part = Sample(None, self.y, self.options).take(rows, X=())
        groups = None if self.groups is None else self.groups[rows]
        table = replace(self.table.filter(is_kept), is_part=True)
        y_of_all = self.y if self.y_of_all is None else self.y_of_all
        return replace(self, table=table, y=part.y, options=part.options, groups=groups, y_of_all=y_of_all)
