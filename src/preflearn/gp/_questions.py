"""Which comparisons are worth asking next."""

import numpy as np
from scipy.special import entr, ndtr

from preflearn._utils.types import Floats, Ints, Mask
from preflearn.gp._likelihood import probit_curvature

GOALS = ("information", "best")
MAX_CANDIDATES = 1500
_WIDTH = np.sqrt(np.pi * np.log(2) / 2)


def candidate_rows(mean: Floats, deviation: Floats, goal: str) -> Ints:
    """Of very many items, keep the most promising ones and an even spread of the others."""
    order = np.argsort(-(mean + 2 * deviation if goal == "best" else deviation), kind="stable")
    half = MAX_CANDIDATES // 2
    others = np.linspace(half, len(order) - 1, half).astype(int)
    return np.sort(np.concatenate([order[:half], order[others]]))


def choose_pairs(mean: Floats, covariance: Floats, noise: float, n: int, goal: str, is_answered: Mask) -> Ints:
    """Choose greedily. After each choice the covariance shrinks as its answer would shrink it, which spreads them.

    The pairs that the square table `is_answered` marks come only when no other is left.
    """
    first, second = np.triu_indices(len(mean), 1)
    answered = np.flatnonzero(is_answered[first, second])
    mean = mean / (np.sqrt(2) * noise)
    covariance = covariance / (2 * noise**2)
    lead = mean[first] - mean[second]
    chosen: list[int] = []
    for _ in range(min(n, len(first))):
        own = covariance.diagonal()
        variance = np.maximum(own[first] + own[second] - 2 * covariance[first, second], 1e-30)
        worth = information(lead, variance) if goal == "information" else mean[second] + _expected_gain(lead, variance)
        worth[chosen] = -np.inf
        if len(chosen) + len(answered) < len(first):
            worth[answered] = -np.inf
        best = int(np.argmax(worth))
        chosen.append(best)
        link = covariance[first[best]] - covariance[second[best]]
        curvature = probit_curvature(np.abs(lead[[best]]) / np.sqrt(1 + variance[best]))[0]
        covariance = covariance - np.outer(link, link) * (curvature / (1 + curvature * variance[best]))
    pairs = np.column_stack([first[chosen], second[chosen]])
    return np.where(lead[chosen, None] >= 0, pairs, pairs[:, ::-1])


def information(lead: Floats, variance: Floats) -> Floats:
    """Return the bits that an answer tells about a normal margin.

    That is the answer's entropy less its expected entropy given the margin, and the binary entropy of Φ
    is close enough to a Gaussian bump for that expectation to have a closed form.
    """
    chance = ndtr(lead / np.sqrt(1 + variance))
    spread = variance + _WIDTH**2
    entropy = (entr(chance) + entr(1 - chance)) / np.log(2)
    expected_entropy = _WIDTH / np.sqrt(spread) * np.exp(-(lead**2) / (2 * spread))
    return entropy - expected_entropy


def _expected_gain(lead: Floats, variance: Floats) -> Floats:
    """Return how much better than the second item the one that a noisy judge picks is expected to be."""
    spread = np.sqrt(1 + variance)
    density = np.exp(-((lead / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
    return lead * ndtr(lead / spread) + variance / spread * density
