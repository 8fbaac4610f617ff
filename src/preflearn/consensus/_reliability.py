"""Whether a leaderboard is worth anything: against chance, between halves of its judges, and who fits it badly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse, stats
from scipy.special import expit

from preflearn._utils.arrays import sum_by
from preflearn._utils.checks import as_weights
from preflearn._utils.ids import places_of
from preflearn._utils.newton import Expansion, newton
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.consensus._boards import as_covariates, number_items
from preflearn.consensus._bradley_terry import BradleyTerry
from preflearn.consensus._contests import Contests
from preflearn.consensus._games import LOSS, TIE, WIN, GameCounts
from preflearn.consensus._intervals import critical_value_for
from preflearn.consensus._worths import minimise
from preflearn.targets import Groups, ids_as_series

_PERIODS = 4
_FEWEST_ITEMS = 5
_FEWEST_PROMPTS = 5
_LEAST_ALPHA = 0.1
_MANY_GAMES = 10  # Per item.
_MOST_EXACT_ITEMS = 2_000
_SPLIT_ROWS = 100_000
_MOST_SPLITS = 10
_BAD_INFIT = 1.2
_FEWEST_DECIDED = 10


@dataclass(frozen=True)
class Votes:
    """The games of a fitted `BradleyTerry`, with each one's judge and prompt where those are known."""

    model: BradleyTerry
    games: GameCounts
    judges: Groups | None
    prompts: Groups | None
    """Or any other clusters of games that are alike."""

    @classmethod
    def held_by(cls, model: BradleyTerry, are_judges: Sequence[bool]) -> Self:
        """`are_judges` says of each column of the model's clusters whether it names judges."""
        games = GameCounts(**model.games_)
        if games.clusters is None or model.clusters_ is None:
            return cls(model, games, None, None)
        return cls._with_clusters(model, games, [model.clusters_] * len(are_judges), are_judges)

    @classmethod
    def of(
        cls, model: BradleyTerry, games: tuple[Array, Floats, Any, Any], judges: Array, prompts: Array | None
    ) -> Self:
        """Take the model's pairs, outcomes, weights and covariates, without any weights that their judges got."""
        pairs, outcome, weight, covariates = games
        size = len(pairs)
        clusters = [Groups.of(ids, size) for ids in (judges, prompts) if ids is not None]
        columns = (number_items(pairs)[1], outcome, as_weights(weight, "weight", size), as_covariates(covariates, size))
        codes = np.column_stack([own.codes for own in clusters])
        counts = GameCounts.count(len(model.items_), *columns, codes, bool(model.tie_weight_))
        return cls._with_clusters(model, counts, [own.ids for own in clusters], (True, False))

    @classmethod
    def _with_clusters(
        cls, model: BradleyTerry, games: GameCounts, ids: list[Array], are_judges: Sequence[bool]
    ) -> Self:
        assert games.clusters is not None
        found = {}
        for names, codes, is_judge in zip(ids, np.atleast_2d(games.clusters.T), are_judges, strict=False):
            used, codes = np.unique(codes, return_inverse=True)
            # Prompts that have items of their own, as an exam's questions do, cannot be set against each other.
            if is_judge or np.median(_clusters_per_item(games, codes)) >= _FEWEST_PROMPTS:
                found[is_judge] = Groups(names[used], codes)
        return cls(model, games, found.get(True), found.get(False))

    @property
    def halves_of(self) -> str:
        return "judges" if self.judges is not None else "games" if self.prompts is None else "clusters"

    def points(self, names: list[Any]) -> Floats:
        """Return how often each of these items beat each other, a tie counting half."""
        games = self.games
        numbers = places_of(names, self.model.items_)
        first, second = (
            sparse.csr_array(side[:, None] == numbers, dtype=float) for side in (games.first, games.second)
        )
        won, lost = (sparse.diags_array(games.counts[own] + games.counts[TIE] / 2) for own in (WIN, LOSS))
        return (first.T @ won @ second + second.T @ lost @ first).toarray()

    def critical_value(self, level: float) -> float:
        """Return how many standard errors the model's intervals reach to each side."""
        return critical_value_for(GameCounts(**self.model.games_), level)

    def p_of_coin_tosses(self) -> float:
        """Test whether each item's results are any more alike than the covariates alone would make them.

        In a ladder each item wins half its games, so the fit's likelihood may reject as well.
        """
        games = self.games
        kinds, rows = np.nonzero(games.counts)
        surprises = 1 - kinds / 2 - expit(games.covariates @ self.model.coef_)[rows]
        residuals = sparse.diags_array(surprises) @ games.design[rows][:, : games.n_items]
        counts = games.counts[kinds, rows]
        if self.prompts is not None or (counts % 1).any():  # These are no independent tosses.
            units = np.arange(len(rows)) if self.prompts is None else self.prompts.codes[rows]
            sums = sparse.csr_array((counts, (units, np.arange(len(rows))))) @ residuals
            return _p_of_no_agreement(sums, np.ones(sums.shape[0]))
        p = _p_of_no_agreement(residuals, counts)
        rarest = 2 ** (1 - counts.sum())  # So few tosses cannot be any more of a surprise.
        return max(p if p < 1e-6 else min(p, self._p_by_likelihood()), rarest)

    def _p_by_likelihood(self) -> float:
        """Test the marginal likelihood, by Laplace's method, and where the games are many the plain one too."""
        games = self.games
        theta = self.model._fitted_games()[1]
        is_score = np.arange(len(theta)) < games.n_items
        alpha = max(self.model.alpha_, _LEAST_ALPHA)
        deviance = 2 * (games.log_likelihood(theta) - games.log_likelihood(theta * ~is_score))
        precision = games.sparse_hessian(theta)[is_score][:, is_score] / alpha + sparse.eye_array(games.n_items)
        is_small = games.n_items <= _MOST_EXACT_ITEMS  # Otherwise the diagonal gives a cautious bound.
        cost = np.linalg.slogdet(precision.toarray())[1] if is_small else np.log(precision.diagonal()).sum()
        p = stats.chi2.sf(deviance - cost - alpha * np.sum(theta[is_score] ** 2), 1)
        has_many = games.counts.sum() >= _MANY_GAMES * games.n_items
        return float(min(p, 5 * stats.chi2.sf(deviance, games.n_items - 1) if has_many else 1))

    def split_half(self, *, may_be_chance: bool) -> float | None:
        """Correlate the scores from two halves of the judges, or else of the games, stepped up to the whole.

        It is the mean of a few seeded splits, and None if too few items are in both halves. Under adaptive pairing, an
        item's opponents in one half give away its luck in the other. So unless the votes are known to beat chance,
        a very narrow prior leaves the opponents out, and only an item's own wins and losses count.
        """
        games = self.games
        theta = self.model._fitted_games()[1]
        alpha = games.counts.sum() if may_be_chance else max(self.model.alpha_, _LEAST_ALPHA)
        ridge = np.where(np.arange(len(theta)) < games.n_items, alpha, 1e-3 * games.scales**2)
        correlations = []
        for half in _halves(games, self.prompts if self.judges is None else self.judges):
            halves = (half, games.counts - half)
            is_in_both = np.all([games.per_item(own.sum(axis=0), own.sum(axis=0)) > 0 for own in halves], axis=0)
            if is_in_both.sum() >= _FEWEST_ITEMS:
                fits = (
                    minimise(games.expander(own), 0 * theta, ridge, tol=0.01 / max(alpha, 1), scales=games.scales)
                    for own in halves
                )
                first, second = (fit[0][: games.n_items][is_in_both] for fit in fits)
                correlations.append(np.corrcoef(first, second)[0, 1] if np.ptp(first) and np.ptp(second) else 0.0)
        if not correlations:
            return None
        correlation = max(float(np.mean(correlations)), 0)
        return 2 * correlation / (1 + correlation)

    def infits(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """Return the items' and the judges': the squared residuals of decided games, over their usual size."""
        games = self.games
        wins = games.counts[WIN]
        decided = wins + games.counts[LOSS]
        leads = games.log_odds(self.model._fitted_games()[1])
        chance = expit(_slope(leads, wins, decided) * leads)
        found = wins * (1 - chance) ** 2 + games.counts[LOSS] * chance**2
        expected = decided * chance * (1 - chance)
        terms = (decided, found, expected, expected * (1 - 2 * chance) ** 2)
        items = _infit_table("item", self.model.items_, *(games.per_item(one, one) for one in terms))
        if self.judges is None:
            return items, None
        return items, _infit_table("judge", self.judges.ids, *(sum_by(self.judges.codes, one, 0) for one in terms))


def p_of_random_places(contests: Contests, is_tested: Array) -> float:
    """Test whether each tested item's places are any more alike than by chance.

    An item also counts anew in each period, as it may have changed.
    """
    contest = contests.contest_of_side
    ranks = pl.DataFrame({"contest": contest, "place": contests.places}).select(pl.col("place").rank().over("contest"))
    surprises = ranks.to_series().to_numpy() / (contests.n_sides[contest] + 1) - 0.5
    if (is_used := contests.covariates.any(axis=0)).any():
        effects = contests.covariates[:, is_used]
        effects = effects - (np.add.reduceat(effects, contests.side_starts[:-1]) / contests.n_sides[:, None])[contest]
        surprises = surprises - effects @ np.linalg.lstsq(effects, surprises)[0]
    is_kept = is_tested[contests.members]
    rows = contests.contest_of_member[is_kept]
    members = contests.members[is_kept]
    periods = np.searchsorted(np.sort(contests.times), contests.times) * _PERIODS // len(contests)
    columns = (members, members * _PERIODS + periods[rows])
    parts = [sparse.csr_array((surprises[contests.side_of_member[is_kept]], (rows, own))) for own in columns]
    return _p_of_no_agreement(sparse.hstack(parts, format="csr"), np.ones(len(contests)))


def _p_of_no_agreement(residuals: Matrix, repeats: Floats) -> float:
    """Each row's sign is a coin toss, by the null. The statistic sums the products of different rows, item by item."""
    squares = repeats @ residuals.power(2)
    scaled = residuals @ sparse.diags_array(1 / np.sqrt(np.where(squares > 0, squares, 1)))
    own = scaled.power(2).sum(axis=1)
    mean = repeats @ own
    variance = 2 * (_squared_gram(sparse.diags_array(np.sqrt(repeats)) @ scaled) - repeats @ own**2)
    if variance < 1e-9:
        return 1.0
    # A scaled and shifted chi-square with this mean and variance, and no less skew than independent items would give.
    degrees = mean**2 / (variance / 2 + repeats @ own**2)
    excess = (np.sum((repeats @ scaled) ** 2) - mean) / np.sqrt(variance)
    return float(stats.chi2.sf(degrees + excess * np.sqrt(2 * degrees), degrees))


def _squared_gram(matrix: Matrix) -> float:
    """Return ‖MᵀM‖², which is also ‖MMᵀ‖². The first takes the square of each row's length, as of a marathon's."""
    by_rows, by_columns = (np.sum(matrix.count_nonzero(axis=axis).astype(float) ** 2) for axis in (1, 0))
    return float((matrix.T @ matrix if by_rows <= by_columns else matrix @ matrix.T).power(2).sum())


def _clusters_per_item(games: GameCounts, codes: Ints) -> Ints:
    meetings = np.unique(np.append(games.first, games.second) + games.n_items * np.tile(codes, 2))
    return np.bincount(meetings % games.n_items)


def _halves(games: GameCounts, clusters: Groups | None) -> Iterator[Floats]:
    """Yield the counts of one half. They do not depend on the order of the games."""
    rng = np.random.default_rng(0)
    order = np.lexsort((*games.counts, *games.covariates.T, games.second, games.first))
    for _ in range(np.clip(_SPLIT_ROWS // len(order), 1, _MOST_SPLITS)):
        if clusters is None:
            counts = games.counts[:, order]
            half = np.empty(counts.shape)
            if (counts % 1).any():  # Weights, which stand for one game each.
                half[:, order] = counts * rng.integers(2, size=counts.shape)
            else:
                half[:, order] = rng.binomial(counts.astype(np.int64), 0.5)
            yield half
        else:
            yield games.counts * (rng.permutation(len(clusters)) % 2)[clusters.codes]


def _infit_table(
    name: str, ids: Array, decided: Floats, found: Floats, expected: Floats, variance: Floats
) -> pl.DataFrame:
    """Return the worst first. Those that fit badly are far above 1, and surely so, allowing for their number."""
    is_told = variance > 1e-12
    infit = found[is_told] / expected[is_told]
    error = np.sqrt(variance[is_told]) / expected[is_told]
    z = (np.cbrt(infit) - 1) * 3 / error + error / 3  # Wilson and Hilferty's.
    is_bad = (
        (infit > _BAD_INFIT)
        & (decided[is_told] >= _FEWEST_DECIDED)
        & (stats.false_discovery_control(stats.norm.sf(z)) < 0.05)
    )
    columns = {name: ids_as_series(ids[is_told]), "decided": decided[is_told].round().astype(int)}
    table = pl.DataFrame(columns | {"infit": infit, "fits_badly": is_bad})
    return table.sort("fits_badly", "infit", descending=True, maintain_order=True)


def _slope(leads: Floats, wins: Floats, decided: Floats) -> float:
    """Shrunk scores, and ties, make decided games surer than their leads say."""

    def evaluate(slope: Floats) -> Expansion:
        chance = expit(slope * leads)
        gradient = leads @ (decided * chance - wins) + slope - 1
        return Expansion(np.nan, gradient, np.array([[leads**2 @ (decided * chance * (1 - chance)) + 1]]))

    def find_step(here: Expansion) -> Floats | None:
        step = -here.gradient / here.hessian[0]
        return step if abs(step[0]) > 1e-3 else None

    return float(newton(evaluate, np.ones(1), find_step=find_step, remedy="Check for very large weights.").theta[0])
