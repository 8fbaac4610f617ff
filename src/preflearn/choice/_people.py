"""What each person's answers say of them: how well they fit, whether they are random, and whether people differ."""

import numpy as np
from scipy.special import expit, logsumexp, stdtr

from preflearn._utils.arrays import sum_by
from preflearn._utils.sandwich import sum_by_cluster
from preflearn._utils.types import Floats, Ints
from preflearn.choice._likelihood import Logit, step_losses
from preflearn.choice._tastes import Tastes

_FEWEST_PEOPLE = 10


def fit_of_people(logit: Logit, person: Ints, tastes: Tastes) -> Floats:
    """Return the geometric mean of the chances that each person's own tastes give their picks."""
    losses = np.zeros(len(person))
    for leads, weights in tastes.utilities(logit.differences, person.repeat(np.diff(logit.offsets))):
        losses += step_losses(leads, logit.offsets).sum(axis=1) * weights[0, 0]
    return np.exp(-sum_by(person, losses * logit.weight, 0) / sum_by(person, logit.weight, 0))


def chances_of_random(logit: Logit, person: Ints, tastes: Tastes) -> Floats:
    """Return each person's chance of having answered at random, and not by tastes from the population."""
    by_block = [
        logsumexp(-sum_by_cluster(step_losses(leads, logit.offsets) * logit.weight[:, None], person), 1, weights[0, 0])
        for leads, weights in tastes.utilities(logit.differences, np.full(logit.offsets[-1], -1))
    ]
    evidence = -sum_by(person, logit.weight * np.log(np.diff(logit.offsets)), 0) - logsumexp(by_block, axis=0)
    share = 0.1
    for _ in range(50):  # EM, with a prior that is worth one such person in twenty.
        chances = expit(evidence + np.log(share / (1 - share)))
        share = (chances.sum() + 1) / (len(chances) + 20)
    return chances


def p_of_shared_tastes(logit: Logit, coef: Floats, inverse: Floats, person: Ints, sets: Ints) -> float | None:
    """Test whether a person's other sets foretell how a held-out one departs from the one logit.

    `sets` numbers each step's set from 0, and `inverse` is the inverse Hessian.
    """
    residuals = sum_by_cluster(logit.by_step(coef)[2], sets) @ np.linalg.cholesky(inverse)
    owner = np.zeros(len(residuals), dtype=np.int64)
    owner[sets] = person
    agreement = np.sum(sum_by_cluster(residuals, owner) ** 2, axis=1) - sum_by(owner, np.sum(residuals**2, axis=1), 0)
    agreement = agreement[np.bincount(owner) > 1]
    if len(agreement) < _FEWEST_PEOPLE or not agreement.std():
        return None
    return float(stdtr(len(agreement) - 1, -agreement.mean() / agreement.std(ddof=1) * len(agreement) ** 0.5))
