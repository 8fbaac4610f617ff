"""The linear map from parameters to node values."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.solvers._features import FeatureMatrix


class Parameters(NamedTuple):
    weights: Floats
    """Shape (n_features, n_codes)."""
    intercepts: Floats
    """One per label, or none."""
    thresholds: Floats


class LabelModel(NamedTuple):
    coding: Floats | None = None
    has_intercepts: bool = False
    learns_thresholds: bool = True
    """If not, all thresholds stay at 0."""


class LinearMap:
    """Scores are X W Mᵀ + b, for a coding matrix M; the node values are the scores, then the thresholds.

    The parameter vector holds W, then the unpenalised *offsets*: b, and the thresholds as steps from
    one to the next, so that keeping them in order is keeping those steps non-negative.
    """

    def __init__(self, features: FeatureMatrix, n_labels: int, follows: Mask, model: LabelModel) -> None:
        self.features = features
        self.model = model
        self.coding = model.coding
        self.n_labels = n_labels
        self.n_codes = n_labels if model.coding is None else model.coding.shape[1]
        self.n_weights = features.n_columns * self.n_codes
        self.n_intercepts = n_labels if model.has_intercepts else 0
        self.n_scores = features.n_rows * n_labels
        self.n_nodes = self.n_scores + len(follows)
        self.follows = follows if model.learns_thresholds else follows[:0]
        self.n_offsets = self.n_intercepts + len(self.follows)
        self.n_parameters = self.n_weights + self.n_offsets
        scale = np.cumsum(~follows)
        self._sum_steps = np.tril(scale[:, None] == scale[: len(self.follows)]).astype(np.float64)

    @cached_property
    def is_bounded(self) -> Mask:
        return np.concatenate([np.zeros(self.n_weights + self.n_intercepts, dtype=bool), self.follows])

    def unpack(self, theta: Floats) -> Parameters:
        weights, intercepts, steps = np.split(theta, [self.n_weights, self.n_weights + self.n_intercepts])
        thresholds = steps.astype(np.float64)
        for index in np.flatnonzero(self.follows):  # One by one, so that rounding cannot undo the order.
            thresholds[index] += thresholds[index - 1]
        return Parameters(weights.reshape(-1, self.n_codes), intercepts, thresholds)

    def pack(self, parameters: Parameters) -> Floats:
        """Flatten the parameters in the weights' precision, raising any threshold that lies below the one before it."""
        weights, intercepts, thresholds = parameters
        steps = thresholds - self.follows * np.roll(thresholds, 1)
        steps[self.follows] = np.maximum(steps[self.follows], 0)
        return np.concatenate([weights.ravel(), intercepts, steps], dtype=weights.dtype)

    def values(self, theta: Floats, needed: Mask | None = None) -> Floats:
        """Return the node values. Those that `needed` does not flag may be wrong."""
        weights, intercepts, thresholds = self.unpack(theta)
        rows = needed[: self.n_scores] if needed is not None and self.n_labels == 1 else None
        scores = self.features.times(weights, rows)
        if self.coding is not None:
            scores = scores @ self.coding.T
        if self.n_intercepts:
            scores += intercepts
        if self.n_nodes == self.n_scores:
            return scores.ravel()
        if not self.model.learns_thresholds:
            thresholds = np.zeros(self.n_nodes - self.n_scores)
        return np.concatenate([scores.ravel(), thresholds])

    def adjoint(self, node_amounts: Floats) -> Floats:
        """Turn a gradient over the nodes into one over the parameters."""
        amounts = node_amounts[: self.n_scores].reshape(-1, self.n_labels)
        weights = self.features.transposed_times(amounts if self.coding is None else amounts @ self.coding)
        return np.concatenate([weights.ravel(), self.offset_adjoint(node_amounts)])

    def offset_adjoint(self, node_amounts: Floats) -> Floats:
        """Return the part of `adjoint` that follows the weights."""
        amounts = node_amounts[: self.n_scores].reshape(-1, self.n_labels)
        intercepts = amounts.sum(axis=0) if self.n_intercepts else ()
        return np.concatenate([intercepts, node_amounts[self.n_scores :] @ self._sum_steps])

    def weights_of_flows(self, winner: Ints, loser: Ints, flow: Floats) -> Floats:
        """Return Σ flow·ψ over some arcs: minus the weights' part of `adjoint`, with no vector of all nodes."""
        mixture = sparse.csr_array((self.n_labels, self.features.n_rows))
        for nodes, sign in ((winner, 1), (loser, -1)):
            used = np.flatnonzero((nodes < self.n_scores) & (flow != 0))
            row = nodes[used] // self.n_labels
            label = nodes[used] - row * self.n_labels
            mixture += sparse.csr_array((sign * flow[used], (label, row)), mixture.shape)
        if self.coding is not None:
            mixture = sparse.csr_array(self.coding.T) @ mixture
        return self.features.combine_rows(mixture).T

    def offset_adjoint_of_flows(self, winner: Ints, loser: Ints, flow: Floats) -> Floats:
        into = sum_by(self.offset_of(loser), flow, self.n_offsets + 1)
        out_of = sum_by(self.offset_of(winner), flow, self.n_offsets + 1)
        intercepts, thresholds = np.split((into - out_of)[:-1], [self.n_intercepts])
        return np.concatenate([intercepts, thresholds @ self._sum_steps[: len(thresholds)]])

    def gradient_by_offset(self, offset_gradient: Floats) -> Floats:
        """Turn a gradient by the intercepts and the thresholds' steps into one by the intercepts and thresholds."""
        gradient = offset_gradient.copy()
        upper = self.n_intercepts + np.flatnonzero(self.follows)
        gradient[upper - 1] -= offset_gradient[upper]
        return gradient

    def offset_of(self, nodes: Ints) -> Ints:
        """Return which offset each node's value includes. Those with none get one more number, `n_offsets`."""
        thresholds = np.minimum(nodes + (self.n_intercepts - self.n_scores), self.n_offsets)
        # NumPy divides several times faster than it takes remainders.
        intercepts = nodes - nodes // self.n_labels * self.n_labels if self.n_intercepts else self.n_offsets
        return np.where(nodes >= self.n_scores, thresholds, intercepts)

    def squared_adjoint(self, node_amounts: Floats) -> Floats:
        """Like `adjoint`, with every entry of the Jacobian squared."""
        amounts = node_amounts[: self.n_scores].reshape(-1, self.n_labels)
        per_code = amounts if self.coding is None else amounts @ self.coding**2
        weights = self.features.squares_transposed_times(per_code)
        return np.concatenate([weights.ravel(), self.offset_adjoint(node_amounts)])

    def jacobian_rows(self, mixture: Matrix) -> Floats:
        """Return `mixture` times the Jacobian of `values`, dense, for a sparse mixture of nodes."""
        if self.n_nodes == self.features.n_rows and self.coding is None and not self.n_intercepts:
            return self.features.combine_rows(mixture)
        entries = mixture.tocoo()
        is_score = entries.col < self.n_scores
        row, label = np.divmod(entries.col[is_score], self.n_labels)
        size = mixture.shape[0]
        by_label = sparse.csr_array(
            (entries.data[is_score], (entries.row[is_score] * self.n_labels + label, row)),
            shape=(size * self.n_labels, self.features.n_rows),
        )
        weights = self.features.combine_rows(by_label).reshape(size, self.n_labels, self.features.n_columns)
        weights = weights.transpose(0, 2, 1)
        if self.coding is not None:
            weights = weights @ self.coding
        intercepts = by_label.sum(axis=1).reshape(size, self.n_labels)[:, : self.n_intercepts]
        steps = mixture[:, self.n_scores :] @ self._sum_steps
        return np.hstack([weights.reshape(size, self.n_weights), intercepts, steps])
