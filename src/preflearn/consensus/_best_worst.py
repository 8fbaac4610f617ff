"""Best-worst scaling (MaxDiff): the best of the items shown, then the worst of the rest."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax

from preflearn._utils.arrays import sum_by, whole_if_possible
from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.sandwich import sum_by_cluster
from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.consensus._intervals import MAX_SCORED_ITEMS, score_bounds
from preflearn.consensus._prior import attenuation, fit_scores
from preflearn.consensus._profile import shared_ranks
from preflearn.consensus._worths import ScoreDerivatives, check_connection
from preflearn.targets import Groups, ids_as_series, is_missing_value

if TYPE_CHECKING:
    import polars as pl


def best_worst(
    shown: ArrayLike,
    best: ArrayLike,
    worst: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    people: ArrayLike | None = None,
    alpha: float | str = "auto",
    level: float | None = 0.95,
) -> "pl.DataFrame":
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
    import polars as pl

    if alpha != "auto" and (isinstance(alpha, str) or not 0 <= alpha < np.inf):
        raise InputError(f'alpha must be "auto", or a number from 0; got {alpha!r}.')
    cells = np.asarray(shown, dtype=object)
    if cells.ndim != 2 or not len(cells):
        raise InputError(f"shown must have a row per answer and a column per item shown; got shape {cells.shape}.")
    is_shown = ~np.vectorize(is_missing_value, otypes=[bool])(cells)
    items, item = Groups.of(cells[is_shown], int(is_shown.sum())), np.zeros(cells.shape, dtype=np.int64)
    item[is_shown] = items.codes
    if level is not None and len(items) > MAX_SCORED_ITEMS:
        raise InputError(f"Intervals are limited to {MAX_SCORED_ITEMS:,} items. Ask for none.")
    is_best, is_worst = _picked(cells, is_shown, best, "best"), _picked(cells, is_shown, worst, "worst")
    _refuse((is_best & is_worst).any(axis=1), "has the same item as best and worst")
    _refuse((np.diff(np.sort(np.where(is_shown, item, np.nan))) == 0).any(axis=1), "shows an item twice")
    answers = _Answers(item, is_shown, is_best, is_worst, as_weights(weight, "weight", len(item), "answer"))
    check_connection(alpha, *answers.edges(), items.ids)
    scores, prior, variances = fit_scores(answers.expander, np.zeros(len(items)), len(items), alpha)
    scores -= scores.mean()
    columns: dict[str, Any] = {"rank": shared_ranks(scores.round(8)), "item": ids_as_series(items.ids), "score": scores}
    if level is not None:
        hessian, residuals = answers.derivatives(scores, variances)
        by_person = None if people is None else sum_by_cluster(residuals, Groups.of(people, len(item), "answer").codes)
        columns |= score_bounds(scores, hessian.toarray(), prior, level, by_person)
    for name, is_counted in {"best": is_best, "worst": is_worst, "shown": is_shown}.items():
        counts = sum_by(item.ravel(), (is_counted * answers.weight[:, None]).ravel(), len(items))
        columns[name] = whole_if_possible(counts)
    return pl.DataFrame(columns).sort("rank", maintain_order=True)


class _Answers:
    def __init__(self, item: Ints, is_shown: Mask, is_best: Mask, is_worst: Mask, weight: Floats) -> None:
        self.item, self.weight = item, weight
        self._steps = ((1, is_shown, is_best), (-1, is_shown & ~is_best, is_worst))

    def edges(self) -> tuple[Ints, Ints]:
        """The best beats the rest, and those beat the worst."""
        (_, _, is_best), (_, is_rest, is_worst) = self._steps
        row, place = np.nonzero(is_rest & (self.weight[:, None] > 0))
        rest = self.item[row, place]
        return np.append(self.item[is_best][row], rest), np.append(rest, self.item[is_worst][row])

    def derivatives(self, scores: Floats, variances: Floats | None) -> tuple[Matrix, Matrix]:
        """Return the Hessian of the negative log-likelihood, and each answer's part of its gradient."""
        hessian, residuals, weight = sparse.csr_array((len(scores),) * 2), 0, self.weight[:, None]
        for sign, is_offered, is_picked in self._steps:
            shrink: Floats | float = 1.0
            if variances is not None:
                shrink = attenuation(2 * np.mean(variances[self.item], axis=1, where=is_offered, keepdims=True))
            chances = softmax(np.where(is_offered, sign * shrink * scores[self.item], -np.inf), axis=1)
            expected = self._by_item(shrink * weight * chances, len(scores))
            hessian += sparse.diags_array(expected.sum(axis=0)) - expected.T @ self._by_item(chances, len(scores))
            residuals = residuals + sign * weight * (chances - is_picked)
        return hessian, self._by_item(residuals, len(scores))

    def expander(self, variances: Floats | None) -> Callable[[Floats], ScoreDerivatives]:
        def expand(scores: Floats) -> ScoreDerivatives:
            hessian, residuals = self.derivatives(scores, variances)
            return ScoreDerivatives(residuals.sum(axis=0), hessian.dot, hessian.diagonal())

        return expand

    def _by_item(self, values: Any, n_items: int) -> Matrix:
        rows = np.arange(len(self.item)).repeat(self.item.shape[1])
        return sparse.csr_array((values.ravel(), (rows, self.item.ravel())), shape=(len(self.item), n_items))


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
