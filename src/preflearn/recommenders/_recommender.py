"""Recommendation with latent factors as the scorer."""

import copy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.arrays import offsets_of
from preflearn._utils.checks import as_vector, as_weights, check_count
from preflearn._utils.errors import InputError
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Array, Floats, Ints
from preflearn.losses import NAMED_LOSSES, Loss, resolve_loss
from preflearn.recommenders._factors import IMPLICIT, ORDINAL, PAIRWISE, History, fit_factors
from preflearn.targets import Groups, ndcg_of_retrieved, read_grades

_MODES = {"implicit": IMPLICIT, "pairwise": PAIRWISE, "ordinal": ORDINAL}
_DEFAULT_ALPHA = {IMPLICIT: 0.015, PAIRWISE: 0.1, ORDINAL: 0.1}


@dataclass(kw_only=True, repr=False, eq=False)
class Recommender(Estimator):
    """Score (user, item) by the product of their latent factors plus biases, trained on preferences. Higher is better.

    Parameters
    ----------
    feedback : "auto", "implicit", "pairwise" or "ordinal", default="auto"
        "implicit" prefers each item that a user has seen to those unseen. Ratings are then counts, such as plays:
        an item is drawn in proportion to log(1 + count), and 0 or less is unseen. "pairwise" prefers
        a user's higher-rated items to their lower-rated ones. "ordinal" puts scores between ordered thresholds.
        "auto" is "pairwise" with ratings and "implicit" without.
    loss : str or Loss, default="logistic"
        Any loss of the margin machines. The logistic one on implicit feedback is Bayesian personalised ranking.
    n_factors : int, default=64
    alpha : float, optional
        Each step pulls its factors towards 0 by this penalty. By default 0.015 for implicit feedback, else 0.1.
    learning_rate : float, default=0.05
        It falls linearly to a tenth over the passes.
    n_epochs : int, default=60
        A pass draws one arc for each interaction.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    users_, items_ : arrays of ids
    user_factors_, item_factors_, user_bias_, item_bias_ : arrays
    grades_, thresholds_ : arrays
        For ordinal feedback: the ratings from lowest to highest, and the cuts between them.
    popularity_ : array
        Each item's number of users.

    Examples
    --------
    >>> from preflearn import Recommender
    >>> model = Recommender().fit(["u1", "u1", "u2", "u3"], ["tea", "jam", "tea", "rye"])
    >>> model.recommend("somebody new", 1).tolist()
    ['tea']
    """

    feedback: str = "auto"
    loss: str | Loss = "logistic"
    n_factors: int = 64
    alpha: float | None = None
    learning_rate: float = 0.05
    n_epochs: int = 60
    random_state: int | np.random.RandomState | None = 0

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "feedback": [StrOptions({"auto", *_MODES})],
        "loss": [StrOptions(set(NAMED_LOSSES)), Loss],
        "n_factors": [Interval(Integral, 1, None, closed="left")],
        "alpha": [Interval(Real, 0, 1, closed="both"), None],
        "learning_rate": [Interval(Real, 0, 1, closed="neither")],
        "n_epochs": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def fit(
        self, users: Any, items: Any, ratings: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to one row per interaction, with ids of any type, drawing each in proportion to its weight.

        Of repeated ratings and weights the last counts, and repeated counts add up.
        """
        with self._fitting(items):
            people, things = Groups.of(users, len(users)), Groups.of(items, len(users))
            if ratings is None and self.feedback in ("pairwise", "ordinal"):
                raise InputError(f'feedback="{self.feedback}" needs ratings. Pass them, or use "implicit".')
            mode = _MODES.get(self.feedback, IMPLICIT if ratings is None else PAIRWISE)
            values = np.zeros(len(users)) if ratings is None else as_vector(ratings, "ratings", len(users))
            weight = as_weights(sample_weight, "sample_weight", len(users))
            keys = (people.codes * len(things) + things.codes)[::-1]
            _, from_end, interaction = np.unique(keys, return_index=True, return_inverse=True)
            last = len(values) - 1 - from_end
            strength = weight[last]
            if mode == IMPLICIT and ratings is not None:
                strength = strength * np.log1p(np.bincount(interaction, np.maximum(values[::-1], 0)))
            last, strength = last[strength > 0], strength[strength > 0]
            user, item, values = people.codes[last], things.codes[last], values[last]
            self.users_, self.items_ = people.ids, things.ids
            self.popularity_ = np.bincount(item, minlength=len(things))
            self.seen_starts_, self.seen_items_ = offsets_of(np.bincount(user, minlength=len(people))), item
            self.grades_ = read_grades(values, None, "ratings")[1] if mode == ORDINAL else np.empty(0)
            grade = np.zeros_like(item) if mode == IMPLICIT else np.unique(values, return_inverse=True)[1]
            self._train(History.of(user, item, grade, len(people)), strength[np.lexsort((grade, user))], mode)
        return self

    def predict(self, users: Any, items: Any) -> Floats:
        """Return the score of each (user, item). An unknown user or item has zero factors and no bias."""
        check_is_fitted(self)
        user, item = rows_of(users, self.users_), rows_of(items, self.items_, len(users))
        products = np.einsum("ij,ij->i", self.user_factors_[user], self.item_factors_[item], dtype=np.float64)
        biases = np.where(user >= 0, self.user_bias_[user], 0) + np.where(item >= 0, self.item_bias_[item], 0)
        return np.where((user >= 0) & (item >= 0), products, 0) + biases

    def predict_rating(self, users: Any, items: Any) -> Array:
        """Return the rating whose interval holds each score. It needs `feedback="ordinal"`."""
        scores = self.predict(users, items)
        if not len(self.grades_):
            raise InputError('Only a model with thresholds predicts ratings. Fit with feedback="ordinal".')
        return self.grades_[np.searchsorted(self.thresholds_, scores)]

    def recommend(self, user: Any, k: int = 10) -> Array:
        """Return up to k items that the user has not seen, best first. An unknown user gets the most popular."""
        check_count(k, "k")
        check_is_fitted(self)
        return self.items_[best_unseen(self, rows_of([user], self.users_)[0], k)]

    def score(self, users: Any, items: Any, *, k: int = 10) -> float:
        """Return the mean NDCG@k of the users' recommendations, where the relevant items are those listed here."""
        check_count(k, "k")
        check_is_fitted(self)
        return float(ndcg_and_recall(self, users, items, k)[0].mean())

    def _train(self, history: History, strength: Floats, mode: int) -> None:
        self.user_factors_, self.item_factors_, self.user_bias_, self.item_bias_, self.thresholds_ = fit_factors(
            history,
            strength,
            mode,
            resolve_loss(self.loss),
            n_items=len(self.items_),
            n_factors=self.n_factors,
            alpha=_DEFAULT_ALPHA[mode] if self.alpha is None else float(self.alpha),
            learning_rate=self.learning_rate,
            n_epochs=self.n_epochs,
            rng=np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1)),
        )


def rows_of(ids: Any, known: Array, size: int | None = None) -> Ints:
    """Return each id's place among the known ones, or -1."""
    asked = Groups.of(ids, len(ids) if size is None else size)
    row_of = {one: row for row, one in enumerate(known.tolist())}
    return np.array([row_of.get(one, -1) for one in asked.ids.tolist()], dtype=np.int64)[asked.codes]


def best_unseen(model: Recommender, user_row: int, k: int) -> Ints:
    """Return the rows of a user's best unseen items, or for the row -1 those of the most popular."""
    if user_row < 0:
        scores = model.popularity_.astype(np.float64)
    else:
        scores = model.item_factors_ @ model.user_factors_[user_row] + model.item_bias_
        scores[model.seen_items_[model.seen_starts_[user_row] : model.seen_starts_[user_row + 1]]] = -np.inf
    k = min(k, len(scores))
    best = np.flatnonzero((scores >= np.partition(scores, -k)[-k]) & np.isfinite(scores))
    return best[np.argsort(-scores[best], kind="stable")][:k]


def ndcg_and_recall(model: Recommender, users: Any, items: Any, k: int) -> tuple[Floats, Floats]:
    """Measure each distinct user's k recommendations against their listed items."""
    people, things = Groups.of(users, len(users)), Groups.of(items, len(users))
    if not len(people):
        raise InputError("There is no interaction to score against. Pass at least one.")
    user_rows, item_rows = rows_of(people.ids, model.users_), rows_of(things.ids, model.items_)
    ndcg, recall = np.empty((2, len(people)))
    for rows in people.rows_in_order():
        user, wanted = people.codes[rows[0]], item_rows[np.unique(things.codes[rows])]
        hits = np.isin(best_unseen(model, user_rows[user], k), wanted)
        ndcg[user] = ndcg_of_retrieved(hits, np.ones(len(wanted)), k)
        recall[user] = hits.sum() / len(wanted)
    return ndcg, recall


def by_popularity(model: Recommender) -> Recommender:
    """Return a baseline that gives every user the most popular items that they have not seen."""
    baseline = copy.copy(model)
    baseline.item_factors_, baseline.item_bias_ = np.zeros_like(model.item_factors_), model.popularity_.astype(float)
    return baseline
