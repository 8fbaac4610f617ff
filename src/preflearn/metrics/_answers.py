"""Whether stated chances come true, and how many answers can be taken at a given precision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from preflearn._utils.types import Array, Floats, Mask

_BINS, _CUTS = 10, 200


@dataclass(frozen=True, eq=False)
class Acceptance:
    """Taking the answers whose chance is at least `cuts[i]` gave `precisions[i]` and `coverages[i]`. Cuts fall."""

    cuts: Floats
    precisions: Floats
    counts: Floats
    coverages: Floats

    def at(self, precision: float) -> tuple[float, float]:
        """Return the lowest cut that reaches this precision with a standard error to spare, and its coverage."""
        p, n = self.precisions, self.counts
        lower = (p + 1 / (2 * n) - np.sqrt(p * (1 - p) / n + 1 / (4 * n**2))) / (1 + 1 / n)  # Wilson's bound.
        reaching = np.flatnonzero(lower >= precision)
        return (float(self.cuts[reaching[-1]]), float(self.coverages[reaching[-1]])) if len(reaching) else (np.inf, 0.0)


@dataclass(frozen=True)
class Answers:
    """Claims, each with its stated chance."""

    chances: Floats
    is_right: Mask
    is_one_per_row: bool
    """If so, coverage is the share of the claims that are taken. If not, it is the share of the true ones."""

    @classmethod
    def of_best(cls, chances: Floats, truth: Array) -> Self:
        """Each row claims its likeliest label. `truth` may have further columns, for labels that the model lacks.

        A label whose truth is NaN was not on offer.
        """
        chances = np.where(np.isnan(truth[:, : chances.shape[1]]), 0, np.maximum(chances, 1e-300))
        chances /= chances.sum(axis=1, keepdims=True)
        rows, best = np.arange(len(chances)), chances.argmax(axis=1)
        return cls(chances[rows, best], truth[rows, best] > 0, True)

    @classmethod
    def of_each(cls, chances: Floats, truth: Array) -> Self:
        """Each cell claims to be true. NaN is unknown."""
        is_known = ~np.isnan(truth)
        return cls(chances[is_known], truth[is_known] > 0, False)

    @classmethod
    def of_pairs(cls, chances: Floats, outcome: Floats) -> Self:
        """Each comparison claims its likelier side. Ties are left out."""
        decided = outcome != 0.5
        return cls(np.maximum(chances, 1 - chances)[decided], ((chances > 0.5) == (outcome > 0.5))[decided], True)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        chances, is_right = zip(*((part.chances, part.is_right) for part in parts), strict=True)
        return cls(np.concatenate(chances), np.concatenate(is_right), parts[0].is_one_per_row)

    def bins(self) -> tuple[Floats, Floats, Array]:
        """Return the mean chance, the share that came true and the count, for each tenth that has any claims."""
        number = np.minimum(self.chances * _BINS, _BINS - 1).astype(int)
        counts = np.bincount(number)
        stated, found = (
            np.bincount(number, one)[counts > 0] / counts[counts > 0] for one in (self.chances, self.is_right)
        )
        return stated, found, counts[counts > 0]

    def calibration_error(self) -> float:
        """Return the expected calibration error: the mean gap between stated and found over the `bins`."""
        stated, found, counts = self.bins()
        return float(np.average(np.abs(stated - found), weights=counts))

    def acceptance(self) -> Acceptance:
        order = np.argsort(-self.chances, kind="stable")
        falling, n_right = self.chances[order], np.cumsum(self.is_right[order])
        # Few claims of many may be likely at all, so the cuts lie closer together at the top.
        places = np.append(np.geomspace(1, len(order), _CUTS), np.linspace(1, len(order), _CUTS)).astype(int)
        cuts = np.unique(falling[np.maximum(places, 1) - 1])[::-1]
        counts = np.searchsorted(-falling, -cuts, side="right")
        hits = n_right[counts - 1]
        coverages = counts / len(order) if self.is_one_per_row else hits / max(n_right[-1], 1)
        return Acceptance(cuts, hits / counts, counts.astype(float), coverages)
