"""Counts of distinct outcomes, and their likelihood under Bradley and Terry's model or Davidson's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import even_slices, sum_by
from preflearn._utils.compilation import compiled
from preflearn._utils.newton import scale_rows
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.consensus._prior import attenuation
from preflearn.consensus._worths import ScoreDerivatives

WIN, TIE, LOSS = range(3)
_BEATS = 1
_IS_BEATEN = 2
_MAX_LOG_ODDS = 600.0  # Only a trial step could pass it, and would overflow.
_ROWS_IN_CACHE = 16_000
_FEW_ROWS = 5_000  # Loading the compiled loops would take longer than all the work on so few.


@dataclass(frozen=True)
class GameCounts:
    """Each row is a kind of game: two items, covariates and a cluster. `counts` has its wins, ties and losses.

    The parameters are the items' scores, the covariates' coefficients, and for Davidson's model the log of ν.
    """

    n_items: int
    first: Ints
    second: Ints
    covariates: Floats
    clusters: Ints | None
    """A number per row; or two, such as the judge's and the prompt's."""
    counts: Floats
    """Shape (3, n_rows)."""
    models_ties: bool
    own_variances: Floats | None = None
    """Of the scores, to average the likelihood over. A row's log-odds then shrink by its attenuation, and its
    log-likelihood is divided by that."""

    @classmethod
    def count(
        cls,
        n_items: int,
        pairs: Ints,
        outcome: Floats,
        weight: Floats,
        covariates: Floats,
        clusters: Ints | None,
        models_ties: bool,
    ) -> "GameCounts":
        """Merge games that differ in their outcome alone."""
        first, second = pairs.T
        kind = (2 - 2 * outcome).astype(np.int64)
        row = np.arange(len(pairs))
        if covariates.shape[1] or clusters is not None:
            row = _number_rows(
                [first, second, *covariates.T] + ([] if clusters is None else [*np.atleast_2d(clusters.T)])
            )
            example = np.unique(row, return_index=True)[1]
            first = first[example]
            second = second[example]
            covariates = covariates[example]
            clusters = None if clusters is None else clusters[example]
        elif n_items**2 <= 10 * len(pairs):  # With more items few games repeat, and merging them would not pay.
            counts = sum_by((kind * n_items + first) * n_items + second, weight, 3 * n_items**2).reshape(3, -1)
            played = np.flatnonzero(counts.any(axis=0))
            first, second = np.divmod(played, n_items)
            return cls(n_items, first, second, np.empty((len(played), 0)), None, counts[:, played], models_ties)
        counts = sum_by(kind * len(first) + row, weight, 3 * len(first)).reshape(3, -1)
        return cls(n_items, first.copy(), second.copy(), covariates, clusters, counts, models_ties)

    @property
    def n_parameters(self) -> int:
        return self.n_items + self.covariates.shape[1] + self.models_ties

    @property
    def are_few(self) -> bool:
        return len(self.first) <= _FEW_ROWS

    @property
    def effects(self) -> slice:
        """Where the covariates' coefficients lie among the parameters."""
        return slice(self.n_items, self.n_items + self.covariates.shape[1])

    @cached_property
    def scales(self) -> Floats:
        """The log-odds that a unit of each parameter typically adds."""
        scales = np.ones(self.n_parameters)
        scales[self.effects] = np.sqrt(np.mean(self.covariates**2, axis=0))
        return scales

    @cached_property
    def ends(self) -> Array:
        """The two items of each row, compact and unsigned, which spares compiled loops a check for negative indices."""
        ends = np.empty((len(self.first), 2), dtype=np.uint32)
        ends[:, 0] = self.first
        ends[:, 1] = self.second
        return ends

    @cached_property
    def attenuation(self) -> Floats | float:
        if self.own_variances is None:
            return 1.0
        return self.attenuation_by(self.own_variances)

    def attenuation_by(self, variances: Floats) -> Floats:
        return attenuation(variances[self.first] + variances[self.second])

    @cached_property
    def design(self) -> Matrix:
        """Takes the parameters to each row's log-odds."""
        size, n_covariates = self.covariates.shape
        values = np.empty((size, 2 + n_covariates))
        columns = np.empty((size, 2 + n_covariates), dtype=np.int32)
        values[:, 0] = 1
        values[:, 1] = -1
        values[:, 2:] = self.covariates
        columns[:, 0] = self.first
        columns[:, 1] = self.second
        columns[:, 2:] = self.n_items + np.arange(n_covariates)
        starts = np.arange(0, values.size + 1, 2 + n_covariates, dtype=np.int32 if values.size < 2**31 else np.int64)
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(size, self.n_parameters))

    @cached_property
    def design_transposes(self) -> tuple[Matrix, Matrix]:
        """Of the design, and of its squares. They take a number per row to a sum per parameter."""
        transposed = self.design.T.tocsr()
        return transposed, transposed.power(2)

    def per_item(self, for_first: Array, for_second: Array) -> Floats:
        return sum_by(self.first, for_first, self.n_items) + sum_by(self.second, for_second, self.n_items)

    def edges(self, counts: Floats) -> tuple[Ints, Ints]:
        """Return who has beaten, or tied with, whom."""
        forward = counts[WIN] + counts[TIE] > 0
        backward = counts[LOSS] + counts[TIE] > 0
        winners = np.append(self.first[forward], self.second[backward])
        losers = np.append(self.second[forward], self.first[backward])
        return winners, losers

    def is_plainly_connected(self) -> bool:
        """Say whether a few sweeps show that every item beats every other through some chain."""
        links = np.zeros(self.n_items, dtype=np.uint8)
        links[0] = _BEATS | _IS_BEATEN
        for _ in range(3):
            _spread_links(self.ends, self.counts, links)
            if (links == links[0]).all():
                return True
        return False

    def log_odds(self, theta: Floats, rows: slice = slice(None)) -> Floats:
        leads = theta[self.first[rows]] - theta[self.second[rows]]
        return leads + self.covariates[rows] @ theta[self.effects] if self.covariates.size else leads

    def chances(self, theta: Floats) -> tuple[Floats, Floats | float]:
        return outcome_chances(self.attenuation * self.log_odds(theta), theta[-1] if self.models_ties else None)

    def log_likelihood(self, theta: Floats) -> float:
        """Return the log-likelihood at exactly these parameters, with no averaging."""
        total = self.models_ties * theta[-1] * self.counts[TIE].sum()
        for rows in even_slices(len(self.first), 1 + len(self.first) // _ROWS_IN_CACHE):
            half = self.log_odds(theta, rows) / 2
            normaliser = np.abs(half) + np.log(1 + np.exp(-2 * np.abs(half)))
            if self.models_ties:
                normaliser = np.logaddexp(normaliser, theta[-1])
            wins, ties, losses = self.counts[:, rows]
            total += (wins - losses) @ half - (wins + ties + losses) @ normaliser
        return float(total)

    def dispersion(self, information: Floats) -> float:
        """Return the results' variance as a share of a coin toss's, given the Hessian's diagonal.

        Half a win varies less, by a quarter for each tie.
        """
        if self.models_ties or not self.counts[TIE].any():
            return 1.0
        variance_of_tosses = information[: self.n_items].sum() / 2  # Each game counts for two items.
        return max(1 - self.counts[TIE].sum() / 4 / variance_of_tosses, 0.25)

    def residuals(self, theta: Floats) -> Matrix:
        """Return each row's part of the gradient."""
        balance, tie = self.chances(theta)
        wins, ties, losses = self.counts
        games = wins + ties + losses
        rows = scale_rows(self.design, (games * balance - wins + losses) / 2)
        if not self.models_ties:
            return rows
        return sparse.hstack([rows[:, :-1], ((games * tie - ties) / self.attenuation)[:, None]], format="csr")

    def hessian_root(self, theta: Floats) -> Matrix:
        """Return R such that RᵀR is the Hessian of the negative log-likelihood."""
        balance, tie = self.chances(theta)
        games = self.counts.sum(axis=0)
        curvature = np.maximum(self.attenuation * games * (1 - tie - balance**2) / 4, 0)
        root = scale_rows(self.design, np.sqrt(curvature))
        if not self.models_ties:
            return root
        # The Cholesky factor of each row's Hessian in its log-odds and log ν. Parts that add to log ν alone are merged.
        cross = -games * tie * balance / 2 / np.sqrt(np.maximum(curvature, 1e-300))
        rest = np.sqrt(max(np.sum(games * tie * (1 - tie) / self.attenuation - cross**2), 0))
        blocks = [[root[:, :-1], sparse.csr_array(cross[:, None])], [None, sparse.csr_array([[rest]])]]
        return sparse.block_array(blocks, format="csr")

    def sparse_hessian(self, theta: Floats) -> Matrix:
        root = self.hessian_root(theta)
        return root.T.tocsr() @ root

    def expander(self, counts: Floats) -> "_Expander":
        return _Expander(self, counts.sum(axis=0), counts[WIN] - counts[LOSS], counts[TIE], self.attenuation)


@dataclass(frozen=True)
class _Expander:
    """Takes the parameters to the derivatives of the negative log-likelihood. The arrays have a number per row."""

    games: GameCounts
    played: Floats
    lead: Floats
    ties: Floats
    attenuation: Floats | float

    def averaged_over(self, variances: Floats | None) -> "_Expander":
        return self if variances is None else replace(self, attenuation=self.games.attenuation_by(variances))

    def __call__(self, theta: Floats) -> ScoreDerivatives:
        return self._by_matrices(theta) if self.games.are_few else self._by_loops(theta)

    def _by_matrices(self, theta: Floats) -> ScoreDerivatives:
        games = self.games
        transposed, squares = games.design_transposes
        root = np.exp(np.clip(self.attenuation * (games.design @ theta), -_MAX_LOG_ODDS, _MAX_LOG_ODDS) / 2)
        tie_weight = np.exp(theta[-1]) if games.models_ties else 0.0
        loss = 1 / (root**2 + 1 + tie_weight * root)
        win = root**2 * loss
        tie = tie_weight * root * loss
        curvature = self.attenuation * self.played * (win * loss + tie * (1 - tie) / 4)
        gradient = transposed @ (self.played * (win - loss) - self.lead) / 2
        diagonal = squares @ curvature
        if games.models_ties:
            cross = transposed @ (self.played * (loss - win) * tie / 2)
            gradient[-1] = np.sum((self.played * tie - self.ties) / self.attenuation)
            diagonal[-1] = np.sum(self.played * tie * (1 - tie) / self.attenuation)

        def hessian_times(vector: Floats) -> Floats:
            product = transposed @ (curvature * (games.design @ vector))
            if games.models_ties:
                product += cross * vector[-1]
                product[-1] = cross @ vector + diagonal[-1] * vector[-1]
            return product

        return ScoreDerivatives(gradient, hessian_times, diagonal)

    def _by_loops(self, theta: Floats) -> ScoreDerivatives:
        games = self.games
        covariates = games.covariates
        effects = games.effects
        tie_weight = np.exp(theta[-1]) if games.models_ties else 0.0
        offsets = covariates @ theta[effects] if covariates.size else np.empty(0)
        shrinks = self.attenuation if isinstance(self.attenuation, np.ndarray) else np.empty(0)
        sums = np.zeros((3, len(theta)))
        per_row = np.empty((3 if covariates.size else 1, len(self.lead)))
        roots = np.empty(len(self.lead))
        _half_log_odds(games.ends, np.ascontiguousarray(theta), offsets, shrinks, roots)
        np.exp(roots, out=roots)  # NumPy's is several times as fast as a compiled loop's.
        tied, tie_curvature = _expand(games.ends, self.played, self.lead, roots, shrinks, tie_weight, sums, per_row)
        gradient, diagonal, cross = sums
        curvature = per_row[0]
        if covariates.size:
            gradient[effects] = per_row[1] @ covariates
            diagonal[effects] = curvature @ covariates**2
            cross[effects] = per_row[2] @ covariates
        if games.models_ties:
            gradient[-1] = tied - np.sum(self.ties / self.attenuation)
            diagonal[-1] = tie_curvature

        def hessian_times(vector: Floats) -> Floats:
            product = cross * vector[-1]
            change = covariates @ vector[effects] if covariates.size else np.empty(0)
            _multiply_hessian(games.ends, curvature, np.ascontiguousarray(vector), change, product)
            if covariates.size:
                product[effects] += change @ covariates
            product[-1] += cross @ vector + tie_curvature * vector[-1]
            return product

        return ScoreDerivatives(gradient, hessian_times, diagonal)


def _number_rows(columns: list[Array]) -> Ints:
    """Give equal rows the same number, from 0."""
    numbers = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        numbers = np.unique(numbers * len(column) + codes, return_inverse=True)[1]
    return numbers


@compiled
def _spread_links(ends: Array, counts: Floats, links: Array) -> None:
    """Pass on each item's two flags: that it beats item 0 through some chain, and that it is beaten by it."""
    for row in range(len(ends)):
        a = ends[row, 0]
        b = ends[row, 1]
        if links[a] == links[b]:
            continue
        if counts[WIN, row] + counts[TIE, row] > 0:
            links[a] |= links[b] & _BEATS
            links[b] |= links[a] & _IS_BEATEN
        if counts[LOSS, row] + counts[TIE, row] > 0:
            links[b] |= links[a] & _BEATS
            links[a] |= links[b] & _IS_BEATEN


@compiled
def _half_log_odds(ends: Array, theta: Floats, offsets: Floats, shrinks: Floats, halves: Floats) -> None:
    for row in range(len(ends)):
        log_odds = theta[ends[row, 0]] - theta[ends[row, 1]] + (offsets[row] if len(offsets) else 0.0)
        log_odds *= shrinks[row] if len(shrinks) else 1.0
        halves[row] = min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS) / 2


@compiled
def _expand(
    ends: Array,
    played: Floats,
    lead: Floats,
    roots: Floats,
    shrinks: Floats,
    tie_weight: float,
    sums: Floats,
    per_row: Floats,
) -> tuple[float, float]:
    """From the square root of each row's odds, sum each item's gradient, curvature and cross term with log ν."""
    tied = tie_curvature = 0.0
    for row in range(len(ends)):
        a = ends[row, 0]
        b = ends[row, 1]
        root = roots[row]
        shrink = shrinks[row] if len(shrinks) else 1.0
        loss = 1 / (root * root + 1 + tie_weight * root)
        win = root * root * loss
        tie = tie_weight * root * loss
        slope = (played[row] * (win - loss) - lead[row]) / 2
        curvature = shrink * played[row] * (win * loss + tie * (1 - tie) / 4)
        cross = -played[row] * (win - loss) * tie / 2
        per_row[0, row] = curvature
        if len(per_row) > 1:
            per_row[1, row] = slope
            per_row[2, row] = cross
        sums[0, a] += slope
        sums[0, b] -= slope
        sums[1, a] += curvature
        sums[1, b] += curvature
        if tie_weight:
            sums[2, a] += cross
            sums[2, b] -= cross
            tied += played[row] * tie / shrink
            tie_curvature += played[row] * tie * (1 - tie) / shrink
    return tied, tie_curvature


@compiled
def _multiply_hessian(ends: Array, curvature: Floats, vector: Floats, change: Floats, product: Floats) -> None:
    """Multiply by the items' rows of the Hessian. `change` brings the covariates' part, and takes each row's result."""
    for row in range(len(ends)):
        a = ends[row, 0]
        b = ends[row, 1]
        amount = curvature[row] * (vector[a] - vector[b] + (change[row] if len(change) else 0.0))
        product[a] += amount
        product[b] -= amount
        if len(change):
            change[row] = amount


def outcome_chances(log_odds: Floats, log_tie: float | None) -> tuple[Floats, Floats | float]:
    """Return P(win) − P(loss) and P(tie), where win, tie and loss are as exp(η/2), ν and exp(−η/2)."""
    balance = np.tanh(log_odds / 2)
    if log_tie is None:
        return balance, 0.0
    tie = np.exp(log_tie - np.logaddexp(np.logaddexp(log_odds / 2, -log_odds / 2), log_tie))
    return balance * (1 - tie), tie
