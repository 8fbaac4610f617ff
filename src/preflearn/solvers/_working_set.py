"""The arcs that the dual solver holds a coefficient for, and their layout for the compiled sweep."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import run_offsets
from preflearn._utils.compilation import frozen
from preflearn._utils.types import Array, Floats, Ints
from preflearn.preferences import Blocks, CostMapping, number_graphs
from preflearn.risk import Arcs
from preflearn.solvers._adatron import OWN_GRAPH, Codes, Rows
from preflearn.solvers._linear_map import LinearMap

ALPHA, SHARE, INTERCEPT, LEVEL, NORM = range(5)


@dataclass(frozen=True)
class WorkingSet:
    arcs: Arcs
    state: Floats
    """A column per arc: its α, share and intercept, its graph's level, and ‖ψ‖² without the offsets."""

    @classmethod
    def empty(cls) -> "WorkingSet":
        none = np.empty(0, dtype=np.int64)
        return cls(Arcs(none, none, none, none, np.empty(0)), np.empty((5, 0)))

    def __len__(self) -> int:
        return len(self.arcs.key)

    def take(self, index: Ints) -> "WorkingSet":
        return WorkingSet(self.arcs.take(index), self.state.take(index, axis=1))

    def extended(self, arcs: Arcs) -> "WorkingSet":
        return WorkingSet(Arcs.joined([self.arcs, arcs]), np.hstack([self.state, np.zeros((5, len(arcs.key)))]))

    def graphs(self, blocks: Blocks) -> Ints:
        """Number the graphs that several arcs may share; the other arcs get `OWN_GRAPH`."""
        arcs = self.arcs
        graph = np.full(len(self), OWN_GRAPH)
        shared = np.flatnonzero(blocks.mapping[arcs.block] != CostMapping.DISAGREEMENT)
        graph[shared] = number_graphs(blocks, arcs.block[shared], arcs.winner[shared], arcs.loser[shared])
        return graph


class Layout:
    """How a linear map's rows, labels and offsets look to the sweep."""

    def __init__(self, linear: LinearMap) -> None:
        self._linear = linear
        features = linear.features
        matrix = linear.features.matrix
        if features.is_sparse and features.n_stored:
            data = matrix.data
            columns = matrix.indices.astype(np.int32, copy=False)
            starts = matrix.indptr
        else:
            data = matrix.data if features.is_sparse else matrix.ravel()
            columns = np.empty(0, dtype=np.int32)
            starts = np.arange(features.n_rows + 1) * (features.n_stored // features.n_rows)
        self.rows = Rows(frozen(data), frozen(columns), starts.astype(np.int64), features.squared_norms)
        coding = sparse.eye_array(linear.n_labels) if linear.coding is None else sparse.csr_array(linear.coding)
        self._coding = sparse.vstack([coding, sparse.csr_array((1, linear.n_codes))], format="csr")
        self._label_products = (self._coding @ self._coding.T).tocsr()
        self.codes = Codes(
            data=self._coding.data,
            columns=self._coding.indices.astype(np.int64),
            starts=self._coding.indptr.astype(np.int64),
            n_codes=linear.n_codes,
        )

    def locate(self, nodes: Ints) -> tuple[Ints, Array, Array]:
        """Return each node's row, label and offset. A threshold has row 0 and the empty label.

        A score with no intercept, and a threshold that is not learned, take a last offset, which stays at 0.
        """
        linear = self._linear
        offsets = linear.offset_of(nodes).astype(np.int32)
        is_score = nodes < linear.n_scores
        rows = nodes // linear.n_labels * is_score
        labels = np.where(is_score, nodes - rows * linear.n_labels, linear.n_labels)
        return rows, labels.astype(np.int32), offsets

    def rows_of(self, arcs: Arcs) -> Ints:
        """Return the rows of both ends of each arc. A threshold takes the other end's row."""
        linear = self._linear
        winner, loser = (np.where(nodes < linear.n_scores, nodes, -1) // linear.n_labels for nodes in arcs.ends)
        either = np.maximum(np.maximum(winner, loser), 0)
        return np.column_stack([np.where(row < 0, either, row) for row in (winner, loser)])

    def ends(self, arcs: Arcs) -> tuple[Ints, Array, Array]:
        """Locate both ends of each arc, in arrays of shape (n_arcs, 2)."""
        winner, loser = (self.locate(nodes)[1:] for nodes in arcs.ends)
        return self.rows_of(arcs), np.column_stack([winner[0], loser[0]]), np.column_stack([winner[1], loser[1]])

    def squared_norms(self, rows: Ints, labels: Array) -> Floats:
        """Return ‖ψ‖² by the paper's four-term kernel between an arc and itself."""
        features = self._linear.features
        own = self._label_products.diagonal()[labels] * features.squared_norms[rows]
        own = own[:, 0] + own[:, 1]
        if self._linear.coding is None:
            overlap = (labels[:, 0] == labels[:, 1]) * self._label_products.diagonal()[labels[:, 0]]
        else:
            overlap = self._label_products.toarray()[labels[:, 0], labels[:, 1]]
        meets = np.flatnonzero(overlap)
        overlap[meets] *= features.row_products(rows[meets, 0], rows[meets, 1])
        # The floor covers cancellation, and arcs between equal rows.
        return np.maximum(own - 2 * overlap, 1e-14 * own + 1e-100)

    def units(self, rows: Ints) -> Ints:
        """Return where each unit starts, for arcs sorted by `unit_keys`."""
        return run_offsets(self.unit_keys(rows))

    def unit_keys(self, rows: Ints) -> Ints:
        return np.where(rows[:, 0] == rows[:, 1], rows[:, 0], self._linear.features.n_rows + np.arange(len(rows)))

    def sweep_order(self, weights: Floats, dtype: type = np.float64) -> Floats:
        """Flatten a weight matrix the way that the sweep reads it."""
        return np.array(weights if len(self.rows.columns) else weights.T, dtype, order="C").ravel()

    def weight_matrix(self, flat: Floats) -> Floats:
        n_codes = self._linear.n_codes
        return flat.reshape(-1, n_codes) if len(self.rows.columns) else flat.reshape(n_codes, -1).T
