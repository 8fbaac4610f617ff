"""Markov chains for the hierarchical logit, in which each person's tastes are drawn from a normal population.

A round has three moves. Each person's tastes take a Langevin step. The population is drawn given the tastes. Then the
population takes a Langevin step and carries all the tastes along, which mixes well just where the second move does not:
where people have few answers (Yu and Meng's interweaving). Arrays go by chain, then term, then person.
"""

from collections.abc import Callable

import numpy as np

from preflearn._utils.types import Array, Mask
from preflearn.choice._people_likelihood import N_CHAINS, PeopleLikelihood

# Huang and Wand's prior: each spread is half-t with this scale.
_SPREAD_SCALE = 3.0
_ACCEPTANCE = 0.57

Density = Callable[[Array, Array], tuple[Array, Array]]
"""Takes parameters and the likelihood's gradient in the tastes. Returns their log prior, and their whole gradient."""


class Chains:
    """`mean_precision` is that of the normal prior, around 0, on each mean."""

    def __init__(
        self,
        likelihood: PeopleLikelihood,
        start: Array,
        mean_precision: Array,
        is_correlated: bool,
        rng: np.random.Generator,
    ) -> None:
        size = len(start)
        self._likelihood = likelihood
        self._mean_precision = mean_precision[:, None]
        self._n_joint = size if is_correlated else 1
        # With fewer degrees, many terms would get a covariance near to singular, and intervals that are too narrow.
        self._degrees = self._n_joint + 1
        self._identity = np.eye(size)
        self._is_free = np.ones((size, size)) if is_correlated else self._identity
        self._rng = rng
        spreads = rng.uniform(0.2, 1, (N_CHAINS, size, 1))
        self.mean = start[:, None] + 0.3 * rng.standard_normal(spreads.shape)
        self.root = spreads * self._identity
        """Times its transpose, the covariance."""
        self.latent = _single(self.mean + spreads * rng.standard_normal((N_CHAINS, size, likelihood.n_people)))
        """Each person's tastes, before any signs."""
        self._values, self._gradients = likelihood(self.latent)
        self.n_rounds = 0
        # These are tuned on the way, by ever smaller changes.
        self._information = np.zeros((size, size))
        self._learn_information(1)
        self._own_steps = np.full(likelihood.n_people, 0.3, dtype=np.float32)
        self._joint_steps = np.full(2, 0.1)

    def run_round(self) -> None:
        self.n_rounds += 1
        rate = 2 / (self.n_rounds + 10) ** 0.6
        if self.n_rounds % 5 == 0:
            self._learn_information(rate)
        precision = np.linalg.inv(self.root @ self.root.mT)
        self._own_steps = _tuned(self._own_steps, self._move_people(precision), rate)
        self._draw_population(precision)
        kind = int(self._n_joint > 1 and self.n_rounds % 2 == 0)
        is_taken = (self._move_root if kind else self._move_spreads)(float(self._joint_steps[kind]))
        self._joint_steps[kind] = _tuned(self._joint_steps[kind], is_taken, rate)

    def _learn_information(self, rate: float) -> None:
        """The variance of the gradients equals a person's mean Hessian, and costs far less."""
        n_people = self.latent.shape[2]
        self._information += rate * (
            np.mean(self._gradients @ self._gradients.mT, axis=0) / n_people - self._information
        )
        total = n_people * self._information + self._identity * (self._mean_precision + 1 / _SPREAD_SCALE**2)
        self._joint_shape = np.linalg.cholesky(np.linalg.inv(total))
        self._spread_shape = 1 / np.sqrt(total.diagonal())[:, None]

    def _move_people(self, precision: Array) -> Mask:
        shape = _single(np.linalg.cholesky(np.linalg.inv(precision + self._information)))
        deviations = self.latent - _single(self.mean)
        pull = _single(precision) @ deviations
        noise = self._rng.standard_normal(pull.shape, dtype=np.float32)
        step = _langevin_step(shape.mT @ (self._gradients - pull), noise, self._own_steps)
        move = shape @ step
        latent = self.latent + move
        values, gradients = self._likelihood(latent)
        new_pull = pull + _single(precision) @ move
        back = _noise_of_return(step, shape.mT @ (gradients - new_pull), self._own_steps)
        gain = values - self._values + np.sum(noise * noise - back * back - move * (pull + new_pull), axis=1) / 2
        is_taken = self._accepts(gain)
        self._values = np.where(is_taken, values, self._values)
        self.latent = np.where(is_taken[:, None], latent, self.latent)
        self._gradients = np.where(is_taken[:, None], gradients, self._gradients)
        return is_taken

    def _draw_population(self, precision: Array) -> None:
        _, size, n_people = self.latent.shape
        rng = self._rng
        scales = rng.standard_gamma((self._degrees + self._n_joint) / 2, self.mean.shape) / self._rates(
            _diagonal(precision)
        )
        deviations = self.latent - self.mean
        scatter = deviations @ deviations.mT * self._is_free + 2 * self._degrees * scales * self._identity
        # Bartlett's factor of a Wishart matrix.
        degrees = self._degrees + self._n_joint - 1 + n_people - np.arange(size) % self._n_joint
        factor = np.tril(rng.standard_normal(scatter.shape), -1) * self._is_free
        factor += np.sqrt(rng.chisquare(degrees, (N_CHAINS, 1, size))) * self._identity
        self.root = np.linalg.cholesky(scatter) @ np.linalg.inv(factor).mT
        # The mean is drawn as if its prior were flat, and that prior then decides whether to take it.
        mean = (
            self.mean
            + deviations.mean(axis=2, keepdims=True)
            + self.root @ rng.standard_normal(self.mean.shape) / n_people**0.5
        )
        is_taken = self._accepts(_sums(self._mean_precision * (self.mean**2 - mean**2)) / 2)
        self.mean = np.where(is_taken[:, None, None], mean, self.mean)

    def _move_spreads(self, size: float) -> Mask:
        """Move the means and the spreads. The correlations stay."""
        spreads = np.sqrt(np.sum(self.root**2, axis=2, keepdims=True))
        standard = (self.latent - _single(self.mean)) / _single(spreads)
        of_correlations = _diagonal(np.linalg.inv(self.root @ self.root.mT)) * spreads**2 if self._n_joint > 1 else 1
        power = self._degrees + self._n_joint

        def density(own: Array, gradients: Array) -> tuple[Array, Array]:
            rates = self._rates(of_correlations / own**2) * own**2
            of_likelihood = np.sum(gradients * standard, axis=2, keepdims=True)
            return -power / 2 * _sums(np.log(rates)), of_likelihood - power * own / (_SPREAD_SCALE**2 * rates)

        shape = self._spread_shape * self._identity
        moved, is_taken = self._carry(spreads, lambda own: _single(own) * standard, density, shape, size)
        self.root = self.root * moved / spreads
        return is_taken

    def _move_root(self, size: float) -> Mask:
        standard = _single(np.linalg.inv(self.root)) @ (self.latent - _single(self.mean))
        power = self._degrees + 2 * self._n_joint - 1
        half = (self._degrees + self._n_joint) / 2

        def density(root: Array, gradients: Array) -> tuple[Array, Array]:
            inverse = np.linalg.inv(root)
            precision = inverse.mT @ inverse
            rates = self._rates(_diagonal(precision))
            of_prior = (2 * self._degrees * half * precision / rates.mT - power * self._identity) @ inverse.mT
            return power * np.linalg.slogdet(inverse)[1] - half * _sums(
                np.log(rates)
            ), gradients @ standard.mT + of_prior

        self.root, is_taken = self._carry(
            self.root, lambda root: _single(root) @ standard, density, self._joint_shape, size
        )
        return is_taken

    def _carry(
        self, own: Array, deviations: Callable[[Array], Array], density: Density, shape: Array, size: float
    ) -> tuple[Array, Mask]:
        """Move the mean and some parameters of the spread, and with them everybody's tastes."""

        def posterior(mean: Array, own: Array, values: Array, gradients: Array) -> tuple[Array, Array]:
            prior, slope = density(own, gradients)
            pull = self._mean_precision * mean
            of_mean = self._joint_shape.T @ (gradients.sum(axis=2, keepdims=True) - pull)
            return values.sum(axis=1) + prior - _sums(pull * mean) / 2, np.concatenate([of_mean, shape.T @ slope], 2)

        before, slope = posterior(self.mean, own, self._values, self._gradients)
        noise = self._rng.standard_normal(slope.shape)
        step = _langevin_step(slope, noise, size)
        mean = self.mean + self._joint_shape @ step[..., :1]
        proposed = own + shape @ step[..., 1:]
        latent = _single(mean) + deviations(proposed)
        values, gradients = self._likelihood(latent)
        after, slope = posterior(mean, proposed, values, gradients)
        is_taken = self._accepts(after - before + _sums(noise**2 - _noise_of_return(step, slope, size) ** 2) / 2)
        for chain in np.flatnonzero(is_taken):
            self._values[chain] = values[chain]
            self.latent[chain] = latent[chain]
            self._gradients[chain] = gradients[chain]
        self.mean = np.where(is_taken[:, None, None], mean, self.mean)
        return np.where(is_taken[:, None, None], proposed, own), is_taken

    def _rates(self, precisions: Array) -> Array:
        return self._degrees * precisions + 1 / _SPREAD_SCALE**2

    def _accepts(self, log_ratio: Array) -> Mask:
        return log_ratio > -self._rng.standard_exponential(log_ratio.shape)


def _langevin_step(slope: Array, noise: Array, size: Array | float) -> Array:
    """It would always be accepted for a standard normal, of which a size of 1 gives an independent draw."""
    return size * slope + np.sqrt(size * (2 - size)) * noise


def _noise_of_return(step: Array, slope: Array, size: Array | float) -> Array:
    return (step + size * slope) / np.sqrt(size * (2 - size))


def _tuned(size: Array, is_taken: Mask, rate: float) -> Array:
    return np.minimum(size * np.exp(rate * (is_taken.mean(axis=0, dtype=np.float32) - _ACCEPTANCE)), 1)


def _diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=1, axis2=2)[..., None]


def _sums(values: Array) -> Array:
    return values.sum(axis=(1, 2))


def _single(values: Array) -> Array:
    return values.astype(np.float32)
