"""The probit likelihood of a list of arcs, computed in logs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import erfcx, log_ndtr

from preflearn._utils.arrays import sum_by
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.preferences import Blocks, CostMapping
from preflearn.risk import Bands

MAX_ARCS = 50_000_000


def hazard(z: Floats) -> Floats:
    """Return φ(z) / Φ(z), which neither overflows nor cancels in either tail."""
    return np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))


def probit_curvature(z: Floats) -> tuple[Floats, Floats]:
    """Return the second and third derivatives of −log Φ."""
    ratio = hazard(z)
    far = np.minimum(z, -100.0)
    excess = np.where(z < -100, -1 / far + 2 / far**3 - 10 / far**5, ratio + z)  # There ratio + z would cancel.
    second = ratio * excess
    return second, np.where(z < -100, 2 / far**3, ratio - second * (ratio + excess))


@dataclass(frozen=True)
class Likelihood:
    """Π Φ((f[winner] − f[loser]) / (√2 · noise)) ** weight, for utilities f of shape (n_labels, n_rows)."""

    n_labels: int
    n_rows: int
    labels: Ints
    """Shape (2, n_arcs): the winners' and the losers'. Likewise `rows`."""
    rows: Ints
    weight: Floats
    noise: float

    @classmethod
    def of(cls, blocks: Blocks, n_rows: int, noise: float) -> "Likelihood":
        if blocks.n_thresholds or (blocks.mapping == CostMapping.ANY).any():
            raise InputError("A Gaussian process takes no thresholds or disjunctions. Use PreferenceMachine.")
        if blocks.arc_counts.sum() > MAX_ARCS:
            raise InputError(
                f"A Gaussian process lists its arcs, at most {MAX_ARCS:,}. Sample them, or use a margin machine."
            )
        n_nodes = n_rows * blocks.n_labels
        arcs = Bands.of_blocks(blocks, n_nodes).bands
        head, tail, weight = arcs.draw(MAX_ARCS, np.random.default_rng(0))
        keys, arc = np.unique(arcs.heads[head] * n_nodes + arcs.tails[tail], return_inverse=True)
        rows, labels = np.divmod(np.stack(np.divmod(keys, n_nodes)), blocks.n_labels)
        return cls(blocks.n_labels, n_rows, labels, rows, sum_by(arc, weight, len(keys)), noise)

    def compacted(self, arcs: Ints | slice = slice(None)) -> tuple["Likelihood", Ints]:
        """Keep these arcs and only the rows that they touch. Also return those rows."""
        used, rows = np.unique(self.rows[:, arcs], return_inverse=True)
        return replace(self, n_rows=len(used), labels=self.labels[:, arcs], rows=rows, weight=self.weight[arcs]), used

    @cached_property
    def incidence(self) -> Matrix:
        """Takes the flattened utilities to the arcs' standardised margins z."""
        size = len(self.weight)
        scale = 1 / (np.sqrt(2) * self.noise)
        entries = (
            np.tile([scale, -scale], size),
            (self.labels * self.n_rows + self.rows).T.ravel(),
            2 * np.arange(size + 1),
        )
        return sparse.csr_array(entries, shape=(size, self.n_labels * self.n_rows))

    def margins(self, utilities: Floats) -> Floats:
        return self.incidence @ utilities.ravel()

    def log_value(self, margins: Floats) -> float:
        return float(self.weight @ log_ndtr(margins))

    def to_nodes(self, per_arc: Floats) -> Floats:
        return (self.incidence.T @ (self.weight * per_arc)).reshape(self.n_labels, self.n_rows)

    def risk(self, utilities: Floats) -> tuple[float, Floats, Floats]:
        """Return minus the log-likelihood, its gradient and its Hessian's diagonal, by the flattened utilities."""
        margins = self.margins(utilities)
        curvature = self.incidence.power(2).T @ (self.weight * probit_curvature(margins)[0])
        return -self.log_value(margins), -self.to_nodes(hazard(margins)).ravel(), curvature

    def laplacian(self, curvature: Floats) -> Matrix:
        """Return Λ, minus the log-likelihood's Hessian. It is always singular."""
        return (self.incidence.T @ (self.incidence * (self.weight * curvature)[:, None])).tocsr()
