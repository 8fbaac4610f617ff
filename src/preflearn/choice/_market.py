"""What a fitted model says of a market: shares, and how much each attribute matters. Results have a row per draw."""

from collections.abc import Mapping

import numpy as np

from preflearn._utils.sandwich import sum_by_cluster
from preflearn._utils.types import Floats, Ints
from preflearn.choice._choice_model import ChoiceModel, chances_in_sets
from preflearn.choice._tables import resampled_weights
from preflearn.targets import Groups

_DRAWS = 400


def draws_of(model: ChoiceModel) -> tuple[Floats, Floats]:
    """Return tastes by draw, person and term, with the people's weights by draw. One logit is one person."""
    if model.tastes_ is not None:
        return model.tastes_.of_people, resampled_weights(model.person_weights_, len(model.tastes_.of_people))
    noise = np.random.default_rng(0).multivariate_normal(
        0 * model.coef_.ravel(), model.covariance_, _DRAWS, method="eigh"
    )
    tastes = (model.coef_.ravel() + noise).reshape(_DRAWS, len(model.segment_shares_), -1)
    return tastes, np.tile(model.segment_shares_, (_DRAWS, 1))


def share_draws(
    model: ChoiceModel, terms: Floats, sets: Groups, options: Ints, weights: Floats, members: Floats
) -> Floats:
    """Offer each set to all the people. Return shares by draw, option and column of `members`, which flags people."""
    is_available = np.ones(len(terms), dtype=bool)
    found = []
    for tastes, people in zip(*draws_of(model), strict=True):
        chances = chances_in_sets(terms @ tastes.T, sets, is_available)
        totals = sum_by_cluster(weights[:, None] * chances, options) @ (people[:, None] * members)
        found.append(totals / totals.sum(axis=0))
    return np.array(found)


def importance_draws(model: ChoiceModel, levels: Mapping[str, Floats]) -> Floats:
    """An attribute's importance is its share of a person's ranges of utility. `levels` has each one's rows of terms."""
    found = []
    for tastes, people in zip(*draws_of(model), strict=True):
        ranges = np.array([np.ptp(rows @ tastes.T, axis=0) for rows in levels.values()])
        found.append(ranges / ranges.sum(axis=0) @ people)
    return np.array(found)
