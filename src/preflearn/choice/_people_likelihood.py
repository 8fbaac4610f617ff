"""The likelihood of each person's answers under their own tastes, for several chains at once."""

import math

import numpy as np
from scipy.special import expit

from preflearn._utils.arrays import offsets_of
from preflearn._utils.compilation import vectorised
from preflearn._utils.types import Array, Ints
from preflearn.choice._likelihood import Logit

N_CHAINS = 4
_SHARPNESS = 4


class PeopleLikelihood:
    """Each person's log-likelihood. Its argument has tastes by chain, term and person, before any signs."""

    def __init__(self, logit: Logit, person: Ints, scales: Array, signs: Ints) -> None:
        own = logit.part(np.argsort(person, kind="stable"))
        is_loser = np.ones(own.offsets[-1], dtype=bool)
        is_loser[own.offsets[:-1]] = False
        self._steps = own.offsets - np.arange(len(own.offsets))
        self._repeats = own.weight
        self._people = offsets_of(np.bincount(person))
        # Each person's block has a row per term, so that the loops run along their many answers.
        blocks = np.split((own.differences[is_loser] / scales).astype(np.float32), self._steps[self._people[1:-1]])
        self._differences = np.concatenate([block.T.ravel() for block in blocks])
        self._odds = np.empty((N_CHAINS, self._steps[-1]), dtype=np.float32)
        self.signs = signs[:, None].astype(np.float32)
        self.n_people = len(self._people) - 1

    def __call__(self, latent: Array) -> tuple[Array, Array]:
        """Return the log-likelihoods, and their gradients."""
        tastes = with_signs(latent, self.signs).astype(np.float32, copy=False)
        bounds = self._steps[self._people]
        _leads(self._differences, bounds, tastes, self._odds)
        np.exp(np.clip(self._odds, -60, 60, out=self._odds), out=self._odds)
        values = np.empty((N_CHAINS, self.n_people))
        _to_chances(self._steps, self._people, self._repeats, self._odds, values)
        gradients = np.empty_like(tastes)
        _gradients(self._differences, bounds, self._odds, gradients)
        if self.signs.any():
            gradients *= np.where(self.signs, expit(_SHARPNESS * self.signs * latent), 1)
        return values, gradients


def with_signs(latent: Array, signs: Array) -> Array:
    """Bend what has the wrong sign towards 0 (softplus). A log-normal would give some people absurdly strong tastes."""
    if not signs.any():
        return latent
    return np.where(signs, signs * np.logaddexp(0, _SHARPNESS * signs * latent) / _SHARPNESS, latent)


@vectorised
def _leads(differences: Array, bounds: Ints, tastes: Array, leads: Array) -> None:
    n_terms = tastes.shape[1]
    for person in range(len(bounds) - 1):
        start = np.uint64(bounds[person])  # Unsigned indices need no check for being negative, and so vectorise.
        size = np.uint64(bounds[person + 1] - bounds[person])
        for chain in range(N_CHAINS):
            for entry in range(size):
                leads[chain, start + entry] = 0
        for term in range(n_terms):
            row = start * np.uint64(n_terms) + size * np.uint64(term)
            for chain in range(N_CHAINS):
                taste = tastes[chain, term, person]
                for entry in range(size):
                    leads[chain, start + entry] += taste * differences[row + entry]


@vectorised
def _to_chances(steps: Ints, people: Ints, repeats: Array, odds: Array, values: Array) -> None:
    for chain in range(N_CHAINS):
        for person in range(len(people) - 1):
            value = 0.0
            product = 1.0  # One logarithm serves many steps.
            for step in range(np.uint64(people[person]), np.uint64(people[person + 1])):
                start = np.uint64(steps[step])
                stop = np.uint64(steps[step + np.uint64(1)])
                total = np.float32(1)
                entry = start
                while entry < stop:
                    total += odds[chain, entry]
                    entry += np.uint64(1)
                scale = np.float32(repeats[step]) / total
                while entry > start:
                    entry -= np.uint64(1)
                    odds[chain, entry] *= scale
                if repeats[step] == 1 and product < 1e200:
                    product *= float(total)
                else:
                    value -= repeats[step] * math.log(total)
            values[chain, person] = value - math.log(product)


@vectorised
def _gradients(differences: Array, bounds: Ints, chances: Array, gradients: Array) -> None:
    n_terms = gradients.shape[1]
    for person in range(len(bounds) - 1):
        start = np.uint64(bounds[person])
        size = np.uint64(bounds[person + 1] - bounds[person])
        for term in range(n_terms):
            row = start * np.uint64(n_terms) + size * np.uint64(term)
            for chain in range(N_CHAINS):
                total = np.float32(0)
                for entry in range(size):
                    total += chances[chain, start + entry] * differences[row + entry]
                gradients[chain, term, person] = -total
