"""The chance that a result is seen at each position."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import sum_by
from preflearn._utils.newton import Expansion, gram, invert, newton
from preflearn._utils.sandwich import critical_value, sum_by_cluster
from preflearn._utils.types import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

KNOTS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 30, 50, 100, 1000, 1e6])
"""Between these positions the curve is a power."""
_LOGS = np.log(KNOTS[1:])
# Before any data the curve is 1 / position, with an exponent of 1 ± 1 and a random walk around that.
_PRIOR = np.outer(_LOGS, _LOGS) + 0.35**2 * np.minimum.outer(_LOGS, _LOGS)
_UNSEEN = 0.25**2  # The share of that doubt which features cannot remove: the old ranker may have known more than they.
_FEATURE_PRECISION = 20.0  # Of the weight of a standardised feature.
_TELLING_POSITION = 5
_AXES = 3


class Shown(NamedTuple):
    """Counts, each of one result at one position."""

    positions: Floats
    impressions: Floats
    clicks: Floats
    sets: Ints
    """Numbers from 0 for the counts that are set against each other."""


@dataclass(frozen=True, eq=False, repr=False)
class Examination:
    """The position bias of a log: a click needs the result to be seen, and to be relevant.

    Call it with positions for their chances of being seen, as shares of the first one's. `table()` gives intervals.
    """

    log_chances: Floats
    """At the `KNOTS` after the first."""
    covariance: Floats
    last_position: int
    evidence: Literal["moves", "features", "given"]
    """What tells position from relevance: results that were shown at several positions, features, or the user."""

    @classmethod
    def power(cls, exponent: float, last_position: int) -> Self:
        return cls(-exponent * _LOGS, np.zeros_like(_PRIOR), last_position, "given")

    @classmethod
    def of_propensities(cls, positions: Floats, propensities: Floats) -> Self:
        """Sum up known chances by their mean at each position."""
        distinct, codes = np.unique(positions, return_inverse=True)
        logs = np.interp(np.log(KNOTS), np.log(distinct), np.log(np.bincount(codes, propensities) / np.bincount(codes)))
        return cls(logs[1:] - logs[0], np.zeros_like(_PRIOR), int(distinct[-1]), "given")

    @classmethod
    def learned(
        cls, in_lists: tuple[Shown, Floats], moved: tuple[Shown, Floats], last_position: int, earlier: Self | None
    ) -> Self:
        """Share out each list's clicks by position and features, and then each moved result's. Both have features.

        The first step holds if the features say all that the old ranker knew. The second needs no such assumption, and
        so overrules the first as far as its counts reach.
        """
        start = cls(-_LOGS, _PRIOR, last_position, "features")
        if earlier is not None and earlier.evidence != "given":
            start = earlier
        by_features = start._updated(*in_lists)
        by_features = replace(by_features, covariance=by_features.covariance + _UNSEEN * _PRIOR)
        found = by_features._updated(*moved) if moved[0].clicks.any() else by_features
        telling = _basis(np.array([min(_TELLING_POSITION, last_position)]))[0]
        is_settled = telling @ found.covariance @ telling < _UNSEEN * (telling @ _PRIOR @ telling) / 3
        last_position = max(last_position, start.last_position)
        return replace(found, last_position=last_position, evidence="moves" if is_settled else "features")

    def __call__(self, positions: ArrayLike) -> Floats:
        logs = np.log(np.asarray(positions, dtype=float))
        return np.exp(np.interp(logs, np.log(KNOTS), np.append(0, self.log_chances)))

    def table(self, level: float = 0.95) -> "pl.DataFrame":
        """Return the chance of being seen at the log's positions, with intervals."""
        import polars as pl

        positions = np.append(KNOTS[self.last_position > KNOTS], self.last_position)
        basis = _basis(positions)
        reach = np.exp(critical_value(level) * np.sqrt(np.sum(basis @ self.covariance * basis, axis=1)))
        seen = self(positions)
        return pl.DataFrame(
            {"position": positions.astype(int), "seen": seen, "lower": seen / reach, "upper": seen * reach}
        )

    def alternatives(self) -> list[Self]:
        """Return curves that lie one standard error off, in the directions of most doubt."""
        basis = _basis(np.arange(1.0, min(self.last_position, 100) + 1))
        variances, axes = np.linalg.eigh(basis @ self.covariance @ basis.T)
        return [
            replace(self, log_chances=self.log_chances + self.covariance @ basis.T @ axis / np.sqrt(variance))
            for variance, axis in zip(variances[-_AXES:], axes.T[-_AXES:], strict=True)
            if variance > 1e-12
        ]

    def __repr__(self) -> str:
        chances = ", ".join(f"{chance:.2f}" for chance in self(np.arange(1, min(self.last_position, 10) + 1)))
        return f"<Examination from {self.evidence}: {chances}>"

    def _updated(self, shown: Shown, features: Floats) -> Self:
        """A conditional logit of which count of its set each click falls to, with this curve for its prior."""
        design = np.hstack([_basis(shown.positions), features])
        size = len(self.log_chances)
        mean = np.append(self.log_chances, np.zeros(features.shape[1]))
        precision = np.diag(np.full(len(mean), _FEATURE_PRECISION))
        precision[:size, :size] = invert(self.covariance)
        totals = sum_by(shown.sets, shown.clicks, 0)

        def evaluate(theta: Floats) -> Expansion:
            utilities = design @ theta + np.log(shown.impressions)
            highest = np.full(len(totals), -np.inf)
            np.maximum.at(highest, shown.sets, utilities)
            utilities -= highest[shown.sets]
            odds = np.exp(utilities)
            sums = sum_by(shown.sets, odds, 0)
            shares = odds / sums[shown.sets]
            expected = shares * totals[shown.sets]
            pull = precision @ (theta - mean)
            value = totals @ np.log(sums) - shown.clicks @ utilities
            hessian = gram(design, expected) - gram(sum_by_cluster(design * shares[:, None], shown.sets), totals)
            return Expansion(
                value + pull @ (theta - mean) / 2, design.T @ (expected - shown.clicks) + pull, hessian + precision
            )

        found = newton(evaluate, mean, remedy="Set `position_bias`.", tol=1e-12)
        return replace(self, log_chances=found.theta[:size], covariance=invert(found.derivatives.hessian)[:size, :size])


def _basis(positions: Floats) -> Floats:
    """Return the weights of `log_chances` in the logarithm of each position's chance."""
    return np.column_stack([np.interp(np.log(positions), np.log(KNOTS), unit) for unit in np.eye(len(KNOTS))[1:]])
