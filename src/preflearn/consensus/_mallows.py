"""Rankings scattered around a central one."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.arrays import sum_by
from preflearn._utils.checks import check_count
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, Ints
from preflearn.consensus._profile import UNRANKED, Profile
from preflearn.consensus._voting import kemeny

_MAX_CONCENTRATION = 30.0


@dataclass(kw_only=True, repr=False, eq=False)
class Mallows(Estimator):
    """A ranking's probability falls as exp(−concentration · its Kendall distance from the centre).

    A ranking with ties has the summed probability of the strict ones that fit it. One with unseen items
    follows the same model on the items that it has.

    Parameters
    ----------
    unranked : "unseen" or "last", default="unseen"
    time_limit : float or None, default=60
        Seconds for finding the centre, which is `consensus.kemeny`'s ranking.

    Attributes
    ----------
    center_ : array
        The central ranking, as ranks.
    concentration_ : float
        0 is uniform. It stops at 30 when all voters agree.
    log_likelihood_ : float
    """

    unranked: str = "unseen"
    time_limit: float | None = 60.0

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "unranked": [StrOptions(set(UNRANKED))],
        "time_limit": [Interval(Real, 0, None, closed="left"), None],
    }

    def fit(self, Y: ArrayLike, weight: ArrayLike | None = None) -> Self:
        """Fit to ranks of shape (n_rankings, n_items), with each ranking's number of voters."""
        with self._fitting(Y):
            self.center_ = kemeny(Y, weight, unranked=self.unranked, time_limit=self.time_limit).ranks
            summary = self._summary(Y, weight)
            best = minimize_scalar(
                lambda value: -_log_likelihood(value, *summary), bounds=(0, _MAX_CONCENTRATION), options={"xatol": 1e-9}
            )
            self.concentration_ = float(best.x) if summary[0] else _MAX_CONCENTRATION
            self.log_likelihood_ = _log_likelihood(self.concentration_, *summary)
        return self

    def log_likelihood(self, Y: ArrayLike, weight: ArrayLike | None = None) -> float:
        """Return the summed log-probability of some rankings."""
        check_is_fitted(self)
        return _log_likelihood(self.concentration_, *self._summary(Y, weight))

    def sample(self, n: int = 1, random_state: int | None = None) -> Ints:
        """Draw n full rankings, as ranks, by inserting the centre's items one after another."""
        check_is_fitted(self)
        check_count(n, "n")
        rng = np.random.default_rng(random_state)
        ranks = np.zeros((n, len(self.center_)), dtype=np.int64)
        for n_placed, item in enumerate(np.argsort(self.center_)):
            chances = np.exp(-self.concentration_ * np.arange(n_placed + 1))
            place = n_placed + 1 - rng.choice(n_placed + 1, size=n, p=chances / chances.sum())
            ranks += ranks >= place[:, None]
            ranks[:, item] = place
        return ranks

    def _summary(self, Y: ArrayLike, weight: ArrayLike | None) -> tuple[float, Floats]:
        """Return the summed distance, and how often the normaliser has its factor for j = 1, 2, ... items."""
        profile = Profile.of(Y, weight, self.unranked).over(len(self.center_))
        is_ranked = ~np.isnan(profile.ranks)
        size = len(self.center_)
        filled = np.nan_to_num(profile.ranks, nan=np.inf)
        place = rankdata(filled, "ordinal", axis=1).astype(np.int64)
        first = rankdata(filled, "min", axis=1).astype(np.int64)
        weights = (is_ranked * profile.weight[:, None]).ravel()
        factors = sum_by((place - 1).ravel(), weights, size) - sum_by((place - first).ravel(), weights, size)
        return float(profile.wins()[self.center_[:, None] > self.center_].sum()), factors


def _log_likelihood(concentration: float, distance: float, factors: Floats) -> float:
    normalisers = np.cumsum(np.exp(-concentration * np.arange(len(factors))))
    return -concentration * distance - float(factors @ np.log(normalisers))
