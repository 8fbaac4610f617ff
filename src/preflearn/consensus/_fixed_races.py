"""Plackett and Luce's model for races of teams whose strengths do not change. Each kind of item has its own prior."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from preflearn._utils.arrays import sum_by
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.consensus._choices import Choices
from preflearn.consensus._contests import Contests
from preflearn.consensus._dynamics import effect_variances
from preflearn.consensus._prior import attenuation
from preflearn.consensus._profile import Profile
from preflearn.consensus._worths import ScoreDerivatives, minimise, solve

_MOST_CELLS = 20_000_000
_MOST_EXACT_ITEMS = 6_000
_MOST_ROUNDS = 40
_PROBED_ITEMS = 2_000


class RaceFit(NamedTuple):
    theta: Floats
    """The items' scores, then the covariates' coefficients."""
    variances: Floats
    """Of each score against the mean of its kind."""
    spreads: Floats


class FixedRaces:
    def __init__(self, races: Contests, kinds: Ints) -> None:
        self._width = int(races.n_sides.max())
        if len(races) * self._width > _MOST_CELLS:
            raise InputError(
                f"Races times the largest field may be at most {_MOST_CELLS:,}. Give times, or split them."
            )
        self._races = races
        self._kinds = kinds
        position = np.arange(len(races.places)) - races.side_starts[races.contest_of_side]
        cells = races.contest_of_side * self._width + position
        ranks = np.full(len(races) * self._width, np.nan)
        ranks[cells] = races.places
        profile = Profile(ranks.reshape(len(races), -1), np.ones(len(races))).checked()
        self._choices = Choices(profile, self._width * np.arange(len(races)))
        to_cells = sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))), (len(ranks), len(cells)))
        self._design = to_cells @ design_of(races, len(kinds))
        self._transposed = self._design.T.tocsr()

    def fit(self, n_kinds: int, alpha: float | str) -> RaceFit:
        """Learn the spreads by MacKay's updates, under an exponential prior of mean 1 on each."""
        size = len(self._kinds)
        of_effects = effect_variances(self._races.covariates)
        spreads = np.full(n_kinds, n_kinds**-0.5 if isinstance(alpha, str) else alpha**-0.5)
        theta = np.zeros(self._design.shape[1])
        variances = None
        probes = self._probes(len(theta))
        for _ in range(_MOST_ROUNDS):
            ridge = 1 / np.append(spreads[self._kinds] ** 2, np.where(of_effects, of_effects, 1))
            theta, here = minimise(lambda at, own=variances: self._expand(at, own), theta, ridge, tol=1e-5)  # type: ignore[misc]
            if not isinstance(alpha, str):
                break
            variances = self._design.power(2) @ (1 / (here.diagonal + ridge))
            solved = np.array([solve(here, ridge, probe, 1e-3) for probe in probes])
            determined = sum_by(self._kinds, np.sum(probes * (probes - ridge * solved), axis=0)[:size], n_kinds)
            found = sum_by(self._kinds, theta[:size] ** 2, n_kinds) / spreads**2
            change = np.sqrt((found + 1) / (np.maximum(determined, 0) + spreads))
            if np.abs(np.log(change)).max() < 0.005:
                break
            spreads = spreads * change
        return RaceFit(theta, self._variances(theta, ridge, here, variances)[:size], spreads)

    def _expand(self, theta: Floats, variances: Floats | None) -> ScoreDerivatives:
        by_cell = self._choices.expand(self._design @ theta, variances)
        return ScoreDerivatives(
            self._transposed @ by_cell.gradient,
            lambda vector: self._transposed @ by_cell.hessian_times(self._design @ vector),
            self._transposed.power(2) @ by_cell.diagonal,
        )

    def _probes(self, n_parameters: int) -> Floats:
        """Return rows z such that Σ zᵀMz is the trace of M: exactly for few items, and otherwise on average."""
        if n_parameters <= 50:
            return np.eye(n_parameters)
        count = int(np.clip(_PROBED_ITEMS // n_parameters, 4, 16))
        return np.random.default_rng(0).choice([-1.0, 1.0], (count, n_parameters)) / np.sqrt(count)

    def _variances(self, theta: Floats, ridge: Floats, here: ScoreDerivatives, of_cells: Floats | None) -> Floats:
        """With many items, each variance is that which holds if the others were known."""
        n_cells = self._design.shape[0]
        if len(theta) > _MOST_EXACT_ITEMS or n_cells * self._width > _MOST_CELLS:
            return 1 / (here.diagonal + ridge)
        # Races do not interact, so one product gives a column of every race's block.
        by_cell = self._choices.expand(self._design @ theta, of_cells)
        position = np.arange(n_cells) % self._width
        columns = np.column_stack([by_cell.hessian_times(1.0 * (position == at)) for at in range(self._width)])
        races = np.arange(len(self._races) + 1)
        blocks = sparse.bsr_array((columns.reshape(-1, self._width, self._width), races[:-1], races))
        precision = (self._transposed @ blocks.tocsr() @ self._design).toarray()
        precision[np.diag_indices(len(theta))] += ridge
        covariance = linalg.inv(precision, overwrite_a=True, assume_a="pos")[: len(self._kinds), : len(self._kinds)]
        is_of_kind = self._kinds[:, None] == np.unique(self._kinds)
        means = is_of_kind / is_of_kind.sum(axis=0)
        with_mean = covariance @ means
        return covariance.diagonal() + np.sum(is_of_kind * (np.sum(means * with_mean, axis=0) - 2 * with_mean), axis=1)


def design_of(races: Contests, n_items: int) -> Matrix:
    """Return the matrix that takes scores and coefficients to each side's strength."""
    members = sparse.csr_array(
        (np.ones(len(races.members)), races.members, races.member_starts), (len(races.places), n_items)
    )
    return sparse.hstack([members, sparse.csr_array(races.covariates)], format="csr")


def chances_to_win(races: Contests, strengths: Floats, variances: Floats) -> Floats:
    """The less is known of a field, the nearer to even its chances."""
    starts = races.side_starts[:-1]
    strengths = strengths * attenuation(2 * np.add.reduceat(variances, starts) / races.n_sides)[races.contest_of_side]
    worths = np.exp(strengths - np.maximum.reduceat(strengths, starts)[races.contest_of_side])
    return worths / np.add.reduceat(worths, starts)[races.contest_of_side]
