"""Each person's own tastes, and the population's, as draws from their posterior."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import qmc, rankdata
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Floats, Ints
from preflearn.choice._likelihood import Logit
from preflearn.choice._people_likelihood import N_CHAINS, PeopleLikelihood, with_signs
from preflearn.choice._sampler import Chains

CONVERGED = 1.05
"""The largest R-hat that passes."""
_FIRST_ROUNDS = 750
_MOST_ROUNDS = 20_000
_MOST_WORK = 3e10  # Rounds times people times terms squared.
_KEPT_DRAWS = 400
_FEWEST_DRAWS = 48
_KEPT_VALUES = 4_000_000
_NEW_PEOPLE = 2048
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Tastes:
    """Arrays have a row per draw."""

    of_people: Array
    """Of shape (n_draws, n_people, n_terms), in the features' own units."""
    means: Floats
    """Of the normal population. Its tastes get their `signs`, and are then divided by the `scales`."""
    roots: Floats
    """Each times its transpose is a covariance."""
    signs: Ints
    scales: Floats
    r_hat: float
    """The largest over the means and spreads. Near 1, the chains agree."""
    n_rounds: int

    @classmethod
    def sampled(
        cls,
        logit: Logit,
        person: Ints,
        pooled: Floats,
        signs: Ints,
        *,
        is_correlated: bool,
        max_rounds: int | None,
        rng: np.random.Generator,
    ) -> Self:
        """Run the chains until they agree, and keep draws from the last four fifths."""
        n_terms = len(pooled)
        scales = _typical_differences(logit)
        likelihood = PeopleLikelihood(logit, person, scales, signs)
        precision = np.where(signs, 1 / 10**2, 1 / 30**2) + logit.alpha / scales**2
        chains = Chains(likelihood, pooled * scales, precision, is_correlated, rng)
        n_kept = max(min(_KEPT_DRAWS, _KEPT_VALUES // chains.latent[0].size), _FEWEST_DRAWS) // N_CHAINS
        limit = np.clip(_MOST_WORK / (likelihood.n_people * n_terms**2), 2 * _FIRST_ROUNDS, _MOST_ROUNDS)
        draws, r_hat = _run(chains, n_kept, max_rounds or int(limit))
        if r_hat >= CONVERGED:
            message = f"The chains still differ after {chains.n_rounds:,} rounds (R-hat {r_hat:.2f}), so the results"
            warnings.warn(f"{message} are rough. Raise `max_rounds`, or pass `independent`.", ConvergenceWarning, 4)
        latent, means, roots = (np.concatenate(parts) for parts in zip(*draws, strict=True))
        people = (with_signs(latent, signs) / scales).astype(np.float32)
        return cls(people, means, roots, signs, scales, r_hat, chains.n_rounds)

    def moments(self) -> tuple[Floats, Floats]:
        """Return draws of the population's mean and standard deviation of each coefficient."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        latent = self.means + nodes[:, None, None] * np.linalg.norm(self.roots, axis=2)
        tastes = with_signs(latent, self.signs) / self.scales
        means = np.average(tastes, axis=0, weights=weights)
        return means, np.sqrt(np.average((tastes - means) ** 2, axis=0, weights=weights))

    def new_people(self) -> Floats:
        """Return a row of tastes for each of many people from the population. They are evenly spread, and fixed."""
        noise = ndtri(qmc.Sobol(len(self.signs), rng=0).random(_NEW_PEOPLE).clip(1e-9))
        latent = np.empty(noise.shape)
        for rows, mean, root in zip(
            np.array_split(np.arange(_NEW_PEOPLE), len(self.means)), self.means, self.roots, strict=True
        ):
            latent[rows] = mean + noise[rows] @ root.T
        return with_signs(latent, self.signs) / self.scales

    def utilities(self, design: Floats, person: Ints) -> Iterator[tuple[Floats, Floats]]:
        """Yield the rows' utilities under a few draws at a time, with the draws' weights. A new person is −1."""
        n_draws, n_people, n_terms = self.of_people.shape
        is_new = person < 0
        columns = n_terms * np.maximum(person, 0)[:, None] + np.arange(n_terms)
        own = sparse.csr_array(
            (design.ravel(), columns.ravel(), n_terms * np.arange(len(design) + 1)), (len(design), n_people * n_terms)
        )
        block = max(1, _BLOCK_VALUES // len(design))
        for start in range(0, 0 if is_new.all() else n_draws, block):
            yield own @ self.of_people[start : start + block].reshape(-1, own.shape[1]).T, ~is_new[:, None] / n_draws
        tastes = self.new_people() if is_new.any() else np.zeros(0)
        for start in range(0, len(tastes), block):
            yield design @ tastes[start : start + block].T, is_new[:, None] / len(tastes)


def _run(chains: Chains, n_kept: int, limit: int) -> tuple[list[tuple[Floats, Floats, Floats]], float]:
    watched = []
    kept: dict[int, tuple[Floats, Floats, Floats]] = {}
    goal = min(_FIRST_ROUNDS, limit)
    while True:
        first = goal // 5
        stride = 1 << int(
            np.log2(max((goal - first) / n_kept, 1))
        )  # A power of two, so that earlier draws stay of use.
        kept = {number: draw for number, draw in kept.items() if number > first and number % stride == 0}
        while chains.n_rounds < goal:
            if chains.n_rounds % 10 == 0:
                report_progress("Sampling", chains.n_rounds / goal, f"{chains.n_rounds} rounds")
            chains.run_round()
            mean = chains.mean[..., 0]
            root = chains.root
            watched.append(np.hstack([mean, np.sum(root**2, axis=2)]))
            if chains.n_rounds > first and chains.n_rounds % stride == 0:
                kept[chains.n_rounds] = chains.latent.mT.copy(), mean, root
        r_hat = split_r_hat(np.array(watched[first:])).max()
        if r_hat < CONVERGED or goal >= limit:
            draws = list(kept.values())
            return [draws[at] for at in np.linspace(0, len(draws) - 1, n_kept).round().astype(int)], float(r_hat)
        goal = min(goal * 6 // 5, limit)


def split_r_hat(draws: Floats) -> Floats:
    """Vehtari's rank-normalised R-hat, for draws by round, chain and parameter."""
    length = len(draws) // 2
    halves = np.concatenate([draws[:length], draws[-length:]], axis=1)
    ranks = rankdata(halves.reshape(-1, draws.shape[2]), axis=0)
    halves = ndtri((ranks - 0.375) / (len(ranks) + 0.25)).reshape(halves.shape)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    return np.sqrt((length - 1) / length + halves.mean(axis=0).var(axis=0, ddof=1) / within)


def _typical_differences(logit: Logit) -> Floats:
    """The priors are stated in these units, so that a column's own unit changes nothing."""
    counts = np.count_nonzero(logit.differences, axis=0)
    return np.where(counts, np.sqrt(np.sum(logit.differences**2, axis=0) / np.maximum(counts, 1)), 1)
