"""Simulated data with a known answer, for examples, tests and benchmarks."""

from collections.abc import Sequence

import numpy as np

from preflearn._utils.checks import as_weights, check_count
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints
from preflearn.targets import Groups

__all__ = ["make_pools", "make_promotions", "make_queries"]

_CORRELATION = 0.5


def make_queries(
    n_queries: int = 100,
    n_rows: int = 20,
    n_features: int = 10,
    *,
    shares: Sequence[float] = (0.52, 0.32, 0.13, 0.02, 0.01),
    noise: float = 1.5,
    random_state: int | None = 0,
) -> tuple[Floats, Ints, Ints]:
    """Simulate search judgements: `n_rows` per query, with grades from 0 up in the given `shares`.

    Features are correlated Gaussians. A grade follows a linear score of variance 1, plus Gaussian
    noise of deviation `noise`. Returns X, the grades and the query ids.
    """
    X, merit, groups = _simulate(n_queries, n_rows, n_features, noise, np.random.default_rng(random_state))
    sums = np.cumsum(as_weights(shares, "shares", len(shares), "grade"))
    return X, np.searchsorted(np.quantile(merit, sums[:-1] / sums[-1]), merit), groups


def make_pools(
    n_pools: int = 50,
    n_rows: int = 100,
    n_features: int = 10,
    *,
    n_selected: int | None = None,
    noise: float = 1.5,
    random_state: int | None = 0,
) -> tuple[Floats, Ints, Ints]:
    """Simulate selections from pools of `n_rows` candidates each, with features as in `make_queries`.

    `n_selected` candidates are selected in all, at least one per pool; by default two per pool on
    average. Returns X, 1 or 0 for selected or not, and the pool ids.
    """
    rng = np.random.default_rng(random_state)
    X, merit, groups = _simulate(n_pools, n_rows, n_features, noise, rng)
    n_extra = n_pools if n_selected is None else n_selected - n_pools
    if n_extra < 0:
        raise InputError(f"n_selected={n_selected} is too few for {n_pools} pools. Select at least one per pool.")
    places = 1 + np.bincount(rng.integers(n_pools, size=n_extra), minlength=n_pools)
    return X, _select_best(merit, groups, places), groups


def make_promotions(
    n_pools: int = 199,
    n_rows: int = 400,
    n_features: int = 20,
    *,
    n_criteria: int = 3,
    tenure: int = 20,
    noise: float = 0.5,
    random_state: int | None = 0,
) -> tuple[Floats, Ints, Ints]:
    """Simulate promotions like those of Aiolli and Sperduti's bank, whose criteria change and return.

    Each pool promotes 1 to 7 candidates, mostly one. The pools come in order of time, and `n_criteria` unrelated
    linear scores take turns for `tenure` pools each. Returns X, 1 or 0 for promoted or not, and the pool ids.
    """
    check_count(n_criteria, "n_criteria")
    check_count(tenure, "tenure")
    rng = np.random.default_rng(random_state)
    X, _, groups = _simulate(n_pools, n_rows, n_features, noise, rng)
    scores = X @ rng.standard_normal((n_features, n_criteria))
    scores /= scores.std(axis=0)
    criterion = groups // tenure % n_criteria
    merit = scores[np.arange(len(X)), criterion] + noise * rng.standard_normal(len(X))
    places = np.minimum(rng.geometric(0.75, n_pools), 7)
    return X, _select_best(merit, groups, places), groups


def _select_best(merit: Floats, groups: Ints, places: Ints) -> Ints:
    ranks = Groups.of(groups, len(merit)).ranks(merit)
    return (ranks <= places[groups]).astype(np.int64)


def _simulate(
    n_groups: int, n_rows: int, n_features: int, noise: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    for count, name in ((n_groups, "The number of groups"), (n_rows, "n_rows"), (n_features, "n_features")):
        check_count(count, name)
    weights = rng.standard_normal(n_features)
    index = np.arange(n_features)
    covariance = _CORRELATION ** np.abs(index[:, None] - index)
    weights /= np.sqrt(weights @ covariance @ weights)
    mixing = np.linalg.cholesky(covariance).T
    X = rng.standard_normal((n_groups * n_rows, n_features))
    for part in np.array_split(X, 1 + (X.size >> 20)):
        part[:] = part @ mixing
    merit = X @ weights + noise * rng.standard_normal(len(X))
    return X, merit, np.repeat(np.arange(n_groups), n_rows)
