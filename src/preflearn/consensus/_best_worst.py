"""Best-worst scaling (MaxDiff): the best of the items shown, then the worst of the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from preflearn._utils.arrays import run_ids, sum_by, whole_if_possible
from preflearn._utils.checks import as_weights, check_level
from preflearn._utils.errors import InputError
from preflearn._utils.newton import scale_rows
from preflearn._utils.sandwich import sum_by_cluster
from preflearn._utils.types import Floats, Mask
from preflearn.choice import Logit, Steps
from preflearn.consensus._intervals import MAX_SCORED_ITEMS, score_bounds
from preflearn.consensus._prior import attenuation, fit_scores
from preflearn.consensus._profile import shared_ranks
from preflearn.consensus._worths import ScoreDerivatives, check_connection
from preflearn.targets import Groups, ids_as_series, is_missing_value


def best_worst(
    shown: ArrayLike,
    best: ArrayLike,
    worst: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    people: ArrayLike | None = None,
    alpha: float | str = "auto",
    level: float | None = 0.95,
) -> pl.DataFrame:
    """Score items so that the best is picked in proportion to exp(score), and then the worst to exp(−score).

    Parameters
    ----------
    shown : array of shape (n_answers, n_shown)
        Names of any type. None fills the row of a smaller set.
    best, worst : arrays of shape (n_answers,)
        One of the row's names each.
    weight : array, optional
        How many answers each row stands for.
    people : array, optional
        Who gave each answer. The intervals then allow for a person's answers being alike.
    alpha : float or "auto", default="auto"
        As for `BradleyTerry`.
    level : float or None, default=0.95
        Of the intervals. They need a matrix between all items, which None spares.

    Returns
    -------
    DataFrame
        `rank`, `item`, `score`, `lower`, `upper`, and the times `best`, `worst` and `shown`. Scores sum to 0.

    Examples
    --------
    >>> from preflearn.consensus import best_worst
    >>> best_worst([["a", "b", "c"]] * 4, ["a", "a", "a", "c"], ["b", "c", "b", "a"])["item"].to_list()
    ['a', 'c', 'b']
    """
    if alpha != "auto" and (isinstance(alpha, str) or not 0 <= alpha < np.inf):
        raise InputError(f'alpha must be "auto", or a number from 0; got {alpha!r}.')
    cells = np.asarray(shown, dtype=object)
    if cells.ndim != 2 or not len(cells):
        raise InputError(f"shown must have a row per answer and a column per item shown; got shape {cells.shape}.")
    is_shown = ~np.vectorize(is_missing_value, otypes=[bool])(cells)
    is_best = _picked(cells, is_shown, best, "best")
    is_worst = _picked(cells, is_shown, worst, "worst")
    _refuse((is_best & is_worst).any(axis=1), "has the same item as best and worst")

    # From here on, arrays have an entry for each item of each answer.
    items = Groups.of(cells[is_shown], int(is_shown.sum()))
    answer = np.nonzero(is_shown)[0]
    marks = is_best[is_shown].astype(np.int64) - is_worst[is_shown]
    n_distinct = np.bincount(np.unique(answer * len(items) + items.codes) // len(items))
    _refuse(n_distinct < is_shown.sum(axis=1), "shows an item twice")
    if level is not None:
        check_level(level)
        if len(items) > MAX_SCORED_ITEMS:
            raise InputError(f"Intervals are limited to {MAX_SCORED_ITEMS:,} items. Ask for none.")
    weights = as_weights(weight, "weight", len(cells), "answer")[answer]
    steps = Steps.of(marks, Groups.of(answer, len(answer)), np.ones(len(answer), dtype=bool), weights, "best-worst")
    likelihood = _ItemLogit(steps, items, weights)
    check_connection(alpha, likelihood.winners, likelihood.losers, items.ids)

    scores, prior, variances = fit_scores(likelihood.expander, np.zeros(len(items)), len(items), alpha)
    scores -= scores.mean()
    columns: dict[str, Any] = {"rank": shared_ranks(scores.round(8)), "item": ids_as_series(items.ids), "score": scores}
    if level is not None:
        logit = likelihood.averaged_over(variances)
        chances, _, slopes = logit.by_step(scores)
        by_person = None
        if people is not None:
            person = Groups.of(people, len(cells), "answer").codes[answer[steps.winners]]
            by_person = sum_by_cluster(scale_rows(slopes, logit.weight), person)
        columns |= score_bounds(scores, logit.hessian(chances, slopes, logit.weight).toarray(), prior, level, by_person)
    for name, is_counted in {"best": marks > 0, "worst": marks < 0, "shown": True}.items():
        columns[name] = whole_if_possible(sum_by(items.codes, is_counted * weights, len(items)))
    return pl.DataFrame(columns).sort("rank", maintain_order=True)


class _ItemLogit:
    """The conditional logit whose only terms are a constant per item."""

    def __init__(self, steps: Steps, items: Groups, weight: Floats) -> None:
        self._offsets = steps.offsets
        self._step = run_ids(steps.offsets)
        self._weight = weight[steps.winners]
        self._offered = items.codes[steps.rows]
        picked = items.codes[steps.winners][self._step]
        is_best = steps.sign[self._step] > 0
        self.winners = np.where(is_best, picked, self._offered)
        self.losers = np.where(is_best, self._offered, picked)
        identity = sparse.eye_array(len(items), format="csr")
        self._differences = identity[self.losers] - identity[self.winners]

    def averaged_over(self, variances: Floats | None) -> Logit:
        """Shrink each step's log-odds by the attenuation of its items' mean variance, and divide its loss by that."""
        shrink = np.ones(len(self._weight))
        if variances is not None:
            shrink = attenuation(2 * sum_by(self._step, variances[self._offered], len(shrink)) / np.diff(self._offsets))
        differences = scale_rows(self._differences, shrink[self._step])
        return Logit(differences, self._offsets, self._weight / shrink, alpha=0.0)

    def expander(self, variances: Floats | None) -> Callable[[Floats], ScoreDerivatives]:
        logit = self.averaged_over(variances)

        def expand(scores: Floats) -> ScoreDerivatives:
            chances, _, slopes = logit.by_step(scores)
            hessian = logit.hessian(chances, slopes, logit.weight)
            return ScoreDerivatives(logit.weight @ slopes, hessian.dot, hessian.diagonal())

        return expand


def _picked(cells: Any, is_shown: Mask, names: ArrayLike, what: str) -> Mask:
    picks = np.asarray(names, dtype=object)
    if picks.shape != cells.shape[:1]:
        raise InputError(f"{what} has shape {picks.shape}, but there are {len(cells)} answers. Pass one name for each.")
    is_picked = is_shown & (cells == picks[:, None])
    _refuse(~is_picked.any(axis=1), f"has a {what} item that it does not show")
    return is_picked


def _refuse(is_bad: Any, problem: str) -> None:
    if is_bad.any():
        raise InputError(f"Answer {is_bad.argmax()} {problem}. Correct it, or drop it.")
