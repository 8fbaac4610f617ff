"""A partition's features and preferences, as a worker keeps them."""

from dataclasses import dataclass, replace

import numpy as np

from preflearn import solvers  # Its names load on first use.
from preflearn._utils.sample import n_bytes_of
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.losses import Loss
from preflearn.preferences import Blocks


@dataclass(frozen=True)
class Part:
    features: Matrix
    blocks: Blocks
    row_numbers: Ints | None = None
    """Where the rows stood in the user's X, by which a kernel's support is numbered."""

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and to spill."""
        return sum(map(n_bytes_of, (self.features, self.row_numbers, *vars(self.blocks).values())))

    def problem(self, model: "solvers.LabelModel", loss: Loss) -> "solvers.LinearProblem":
        blocks = replace(self.blocks)  # Its arrays may have become writable on the way here.
        linear = solvers.LinearMap(solvers.FeatureMatrix(self.features), blocks.n_labels, blocks.follows, model)
        return solvers.LinearProblem(linear, blocks, loss)

    def row_costs(self) -> Floats:
        return self.blocks.cost_per_row(self.features.shape[0])

    def without(self, row_numbers: Ints) -> "Part":
        """Drop the preferences of some rows, where each row is one supervision."""
        assert self.row_numbers is not None
        is_dropped = np.isin(self.row_numbers, row_numbers)
        return replace(self, blocks=self.blocks.subset(~is_dropped[self.blocks.supervision]))

    def column_totals(self) -> Floats:
        return solvers.column_totals(self.features, self.row_costs())

    def centered(self, center: Floats) -> "Part":
        return replace(self, features=solvers.centered(self.features, center.astype(self.features.dtype)))
