"""Recommendation with latent factors, or with weights from item to item."""

import copy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.arrays import joined_ids, offsets_of, run_ids, sum_by
from preflearn._utils.checks import check_count
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Array, Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.losses import NAMED_LOSSES, Loss, resolve_loss
from preflearn.recommenders import _factors as factors
from preflearn.recommenders._ids import Index, group_ids, warn_of_unknown
from preflearn.recommenders._interactions import Interactions, faded
from preflearn.recommenders._item_to_item import fit_item_weights, seconds_for_item_weights
from preflearn.recommenders._lists import best_of, best_unseen, from_seen_items, ndcg_and_recall, similarities
from preflearn.recommenders._new_items import place_new_items
from preflearn.recommenders._search import Candidate, search
from preflearn.targets import Groups, ids_as_series, read_grades

if TYPE_CHECKING:
    import polars as pl

_MODES = {
    "implicit": factors.IMPLICIT,
    "graded": factors.GRADED,
    "pairwise": factors.PAIRWISE,
    "ordinal": factors.ORDINAL,
}
_DEFAULT_ALPHA = {"implicit": 0.015, "graded": 0.015, "pairwise": 0.1, "ordinal": 0.1}
_TIE_BREAK = 1e-9
_POPULAR = "They get the most popular items."


@dataclass(kw_only=True, repr=False, eq=False)
class Recommender(Estimator):
    """Score items for users, from the items that they saw or rated. Higher is better.

    As ids, 2, 2.0 and "2" are the same, and "007" is not 7.

    Parameters
    ----------
    model : "factors", "item-to-item" or "auto", default="factors"
        "factors" multiplies latent factors of the user and the item, trained on preferences. "item-to-item" sums
        weights from the user's items, found by ridge regression; only the 10,000 most popular items have weights to
        others. "auto" chooses the model, `ridge` and `half_life` on held-out interactions.
    feedback : "auto", "implicit", "graded", "pairwise" or "ordinal", default="auto"
        "implicit" prefers each item that a user has seen to those unseen. Ratings are then counts, such as plays:
        an item weighs log(1 + count), and 0 or less is unseen. "graded" prefers a user's higher ratings to their
        lower ones, and liked items to unseen ones. "pairwise" has only the first of these. "ordinal" puts scores
        between ordered thresholds. The last two need factors. "auto" is "graded" with ratings, else "implicit".
    half_life : float, default=5
        With `times`, an item's weight falls by half, towards 0.05, each time its user takes so many more.
    ridge : float, default=300
        The penalty of "item-to-item".
    loss : str or Loss, default="logistic"
        Any loss of the margin machines. The logistic one on implicit feedback is Bayesian personalised ranking.
        This and the next four are for factors.
    n_factors : int, default=64
    alpha : float, optional
        Each step pulls its factors towards 0 by this penalty. By default 0.015, or 0.1 for "pairwise" and "ordinal".
    learning_rate : float, default=0.05
        It falls linearly to a tenth over the passes.
    n_epochs : int, default=60
        A pass draws one arc for each interaction.
    scoring : str, default="ndcg@10"
        What "auto" aims at: ndcg@K or recall@K.
    time_limit : float, optional
        "auto" tries the cheapest model first, and skips those that would end past so many seconds. If that is all of
        them, it trains the cheapest untested, however long that takes.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    users_, items_ : arrays of ids
    model_, feedback_ : str
    user_factors_, item_factors_, user_bias_, item_bias_ : arrays
    item_weights_ : sparse array or None
        For "item-to-item": at [a, b], what having a adds to the score of b.
    grades_, thresholds_ : arrays
        For ordinal feedback: the ratings from lowest to highest, and the cuts between them.
    rating_scale_ : array
        The least rating that counts as liked, and the highest. The first is the scale's middle, or the mean if lower.
    popularity_ : array
        Each item's number of users.
    search_ : DataFrame
        For "auto": what was tried, beside popularity.

    Examples
    --------
    >>> from preflearn import Recommender
    >>> model = Recommender(model="item-to-item").fit(["u1", "u1", "u2", "u3"], ["tea", "jam", "tea", "rye"])
    >>> model.recommend("u2", 1).tolist()
    ['jam']
    """

    model: str = "factors"
    feedback: str = "auto"
    half_life: float = 5.0
    ridge: float = 300.0
    loss: str | Loss = "logistic"
    n_factors: int = 64
    alpha: float | None = None
    learning_rate: float = 0.05
    n_epochs: int = 60
    scoring: str = "ndcg@10"
    time_limit: float | None = None
    random_state: int | np.random.RandomState | None = 0

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "model": [StrOptions({"auto", "factors", "item-to-item"})],
        "feedback": [StrOptions({"auto", *_MODES})],
        "half_life": [Interval(Real, 0, np.inf, closed="right")],
        "ridge": [Interval(Real, 0.01, None, closed="left")],
        "loss": [StrOptions(set(NAMED_LOSSES)), Loss],
        "n_factors": [Interval(Integral, 1, None, closed="left")],
        "alpha": [Interval(Real, 0, 1, closed="both"), None],
        "learning_rate": [Interval(Real, 0, 1, closed="neither")],
        "n_epochs": [Interval(Integral, 1, None, closed="left")],
        "scoring": [str],
        "time_limit": [Interval(Real, 0, None, closed="neither"), None],
        "random_state": ["random_state"],
    }

    def fit(
        self,
        users: Any,
        items: Any,
        ratings: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Fit to one row per interaction, with ids of any type. With `times`, a user's latest items weigh most.

        Of repeated ratings and weights the last counts, and repeated counts add up.
        """
        with self._fitting(items):
            people, things = group_ids(users, len(users)), group_ids(items, len(users))
            self.users_, self.items_ = people.ids, things.ids
            self.feedback_: str | None = self._feedback(ratings is not None)
            rows = self._interactions(people, things.codes, ratings, sample_weight, times)
            if not len(rows.user):
                raise NoPreferenceError("No user has seen an item. Check the data.")
            self.rating_scale_ = rows.rating_scale() if self.feedback_ != "implicit" else np.zeros(2)
            self.grades_ = read_grades(rows.rating, None, "ratings")[1] if self.feedback == "ordinal" else np.empty(0)
            chosen = Candidate(self.model, self.ridge, self.half_life)
            if self.model == "auto":
                chosen, self.search_ = self._search(rows, chosen)
            self._train(rows, chosen)
        return self

    def with_users(
        self,
        users: Any,
        items: Any,
        ratings: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
        replace: bool = False,
    ) -> Self:
        """Return a copy that knows these rows too, without training again.

        A known user's rows join their history as its latest, and an item that they already have stays as it is. With
        `replace`, these rows are their whole history. Unknown items are left out. A row without a rating counts as the
        highest, but for "pairwise" and "ordinal" feedback it only marks a known user's item as seen.
        """
        check_is_fitted(self)
        people = group_ids(users, len(users))
        item = self._rows("items_", items, len(users))
        warn_of_unknown(items, item, "item", "It says nothing of its user.")
        if ratings is None and self.feedback_ == "graded":
            ratings = np.full(len(users), self.rating_scale_[1])
        rows = self._interactions(people, item, ratings, sample_weight, times)
        place = self._rows("users_", people.ids)
        has_rows = np.diff(rows.starts) > 0
        is_new = has_rows & (place < 0)
        can_learn = self.feedback_ == "implicit" or (self.feedback_ is not None and ratings is not None)
        if not can_learn and (replace or is_new.any()):
            if self.feedback_ is None:
                raise InputError("This model is from release 0.1.0, and cannot take new users. Fit it again.")
            raise InputError(f'feedback="{self.feedback}" needs ratings. Pass them for the new users too.')
        model = self._with_empty_users(people.ids[is_new])
        place[is_new] = np.arange(len(self.users_), len(model.users_))
        if replace:
            model._forget(place[has_rows])
        model._extend_histories(rows, place, can_learn=can_learn)
        return model

    def with_items(self, items: Any, features: MatrixLike) -> Self:
        """Return a copy that can recommend new items too, as it does the ten known ones with the nearest features.

        `features` has a row for each of `items`, which lists known items as well as the new. Nearness is the cosine.
        A new item's score is shrunk by how well such guesses match the scores of known items that are held out.
        """
        check_is_fitted(self)
        table = check_array(features, accept_sparse="csr", dtype=np.float64)
        rows, listed = self._rows("items_", items, table.shape[0]), group_ids(items, table.shape[0])
        if len(listed) < len(rows):
            raise InputError(f"The item {listed.ids.tolist()[listed.sizes.argmax()]!r} is listed twice. Keep one row.")
        if not self.popularity_[rows[rows >= 0]].any():
            raise InputError("The model knows none of these items. List the known ones too, with the same ids.")
        model = copy.copy(self)
        if (rows < 0).any():
            shares = place_new_items(self, table, rows, np.random.default_rng(self._seed()))
            extend = sparse.vstack([sparse.eye_array(len(self.items_), dtype=np.float32), shares], format="csr")
            model.items_ = joined_ids(self.items_, listed.ids[listed.codes[rows < 0]])
            model.item_factors_, model.item_bias_ = extend @ self.item_factors_, extend @ self.item_bias_
            model.popularity_ = np.pad(self.popularity_, (0, shares.shape[0]))
            if self.item_weights_ is not None:
                model.item_weights_ = sparse.csr_array(extend @ self.item_weights_ @ extend.T)
        return model

    def predict(self, users: Any, items: Any) -> Floats:
        """Return the score of each (user, item). An unknown user or item has zero factors and no bias."""
        check_is_fitted(self)
        user, item = self._rows("users_", users), self._rows("items_", items, len(users))
        warn_of_unknown(users, user, "user", "They are scored as an average user.")
        warn_of_unknown(items, item, "item", "It is scored as an average item.")
        products = np.einsum("ij,ij->i", self.user_factors_[user], self.item_factors_[item], dtype=np.float64)
        if self.item_weights_ is not None and len(user):
            for rows in Groups.of(user, len(user)).rows_in_order():
                if user[rows[0]] >= 0:
                    products[rows] = from_seen_items(self, user[rows[0]])[item[rows]]
        biases = np.where(user >= 0, self.user_bias_[user], 0) + np.where(item >= 0, self.item_bias_[item], 0)
        return np.where((user >= 0) & (item >= 0), products, 0) + biases

    def predict_rating(self, users: Any, items: Any) -> Array:
        """Return the rating whose interval holds each score. It needs `feedback="ordinal"`."""
        scores = self.predict(users, items)
        if not len(self.grades_):
            raise InputError('Only a model with thresholds predicts ratings. Fit with feedback="ordinal".')
        return self.grades_[np.searchsorted(self.thresholds_, scores)]

    def recommend(
        self, user: Any, k: int = 10, among: Any = None, exclude: Any = None, *, return_scores: bool = False
    ) -> Any:
        """Return up to k items that the user has not seen, best first. An unknown user gets the most popular.

        Parameters
        ----------
        among, exclude : lists of items, optional
            The only items that may be recommended, such as those in stock; and items that may not.
        return_scores : bool
            Return the items and their scores, which for an unknown user are the items' numbers of users.
        """
        check_count(k, "k")
        check_is_fitted(self)
        rows = self._rows("users_", [user])
        warn_of_unknown([user], rows, "user", _POPULAR)
        best, scores = best_unseen(self, rows[0], k, self._allowed(among, exclude))
        return (self.items_[best], scores) if return_scores else self.items_[best]

    def recommend_many(self, users: Any = None, k: int = 10, among: Any = None, exclude: Any = None) -> "pl.DataFrame":
        """Return a table of `user`, `item`, `rank` and `score` for these users in turn, or for all. See `recommend`."""
        import polars as pl

        check_count(k, "k")
        check_is_fitted(self)
        users = self.users_ if users is None else users
        if not len(users):
            raise InputError("There is no user to recommend for. Pass at least one.")
        people = Groups.of(users, len(users))
        rows = self._rows("users_", users)
        warn_of_unknown(users, rows, "user", _POPULAR)
        allowed = self._allowed(among, exclude)
        lists, scores = zip(*(best_unseen(self, row, k, allowed) for row in rows), strict=True)
        return pl.DataFrame(
            {
                "user": ids_as_series(people.ids)[people.codes.repeat([len(best) for best in lists])],
                "item": ids_as_series(self.items_)[np.concatenate(lists)],
                "rank": np.concatenate([np.arange(1, len(best) + 1) for best in lists]),
                "score": np.concatenate(scores),
            }
        )

    def similar(self, item: Any, k: int = 10) -> Array:
        """Return up to k other items that appeal to the same users, the most alike first."""
        check_count(k, "k")
        check_is_fitted(self)
        row = self._rows("items_", [item])[0]
        if row < 0:
            raise InputError(f"The item {item!r} is unknown. Check its id, or place it by its features first.")
        scores = similarities(self, row)
        scores[row] = 0
        return self.items_[best_of(np.where(scores > 0, scores, -np.inf), k)]

    def score(self, users: Any, items: Any, *, k: int = 10) -> float:
        """Return the mean NDCG@k of the users' recommendations, where the relevant items are those listed here."""
        check_count(k, "k")
        check_is_fitted(self)
        warn_of_unknown(users, self._rows("users_", users), "user", _POPULAR)
        return float(ndcg_and_recall(self, users, items, k)[0].mean())

    def _allowed(self, among: Any, exclude: Any) -> Mask | None:
        if among is None and exclude is None:
            return None
        is_allowed = np.full(len(self.items_), among is None)
        for name, given in (("among", among), ("exclude", exclude)):
            if isinstance(given, str | Real):
                raise InputError(f"{name} takes a list of items. Write [{given!r}].")
            if items := [] if given is None else list(given):
                rows = self._rows("items_", items)
                is_allowed[rows[rows >= 0]] = name == "among"
                if name == "among":
                    warn_of_unknown(items, rows, "item", "It is not recommended.")
        return is_allowed

    def _with_empty_users(self, ids: Array) -> Self:
        model = copy.copy(self)
        model.users_ = joined_ids(self.users_, ids) if len(ids) else self.users_
        model.user_factors_ = np.pad(self.user_factors_, ((0, len(ids)), (0, 0)))
        model.user_bias_ = np.pad(self.user_bias_, (0, len(ids)))
        model.seen_starts_ = np.pad(self.seen_starts_, (0, len(ids)), mode="edge")
        return model

    def _forget(self, users: Ints) -> None:
        owner = run_ids(self.seen_starts_)
        is_kept = ~np.isin(owner, users)
        self._set_histories(owner[is_kept], self.seen_items_[is_kept], self.seen_weights_[is_kept])
        self.user_factors_[users] = 0
        self.user_bias_[users] = 0

    def _extend_histories(self, rows: Interactions, place: Ints, *, can_learn: bool) -> None:
        """Add the rows that are not there yet. `place` is the row in `users_` of each of their users."""
        owner = run_ids(self.seen_starts_)
        n_users = len(self.users_)
        old_pairs = owner * rows.n_items + self.seen_items_
        rows = rows.subset(~np.isin(place[rows.user] * rows.n_items + rows.item, old_pairs))
        if not len(rows.user):
            return
        user = place[rows.user]
        old_weights = self.seen_weights_
        if rows.time is not None:
            old_weights = old_weights * faded(np.bincount(user, minlength=n_users), self.half_life_)[owner]
        new_weights = self._input_weights(rows) * can_learn
        if self.item_weights_ is None and can_learn:
            # The old ratings are not kept. So factors are fitted to the new rows, and averaged with the old by weight.
            fixed = factors.Factors(
                self.user_factors_, self.item_factors_, self.user_bias_, self.item_bias_, self.thresholds_
            )
            found = factors.fold_in(fixed, *self._history(rows), self._schedule(), self._seed())
            changed = np.unique(rows.user)
            at = place[changed]
            old = sum_by(owner, np.abs(old_weights), n_users)[at]
            new = sum_by(user, np.abs(new_weights), n_users)[at]
            share = np.divide(new, old + new, out=np.ones(len(at)), where=old > 0)
            self.user_factors_[at] += share[:, None] * (found.users[changed] - self.user_factors_[at])
            self.user_bias_[at] += share * (found.user_bias[changed] - self.user_bias_[at])
        self._set_histories(
            np.append(owner, user), np.append(self.seen_items_, rows.item), np.append(old_weights, new_weights)
        )

    def _set_histories(self, user: Ints, item: Ints, weight: Array) -> None:
        order = np.argsort(user, kind="stable")
        self.seen_starts_ = offsets_of(np.bincount(user, minlength=len(self.users_)))
        self.seen_items_ = item[order]
        self.seen_weights_: Array = weight[order].astype(np.float32)

    def _feedback(self, has_ratings: bool) -> str:
        if not has_ratings and self.feedback not in ("auto", "implicit"):
            raise InputError(f'feedback="{self.feedback}" needs ratings. Pass them, or use "implicit".')
        if self.feedback in ("pairwise", "ordinal") and self.model != "factors":
            raise InputError(f'feedback="{self.feedback}" needs the model "factors". Drop one of the two.')
        if self.feedback == "auto":
            return "graded" if has_ratings else "implicit"
        return self.feedback

    def _interactions(self, people: Groups, item: Ints, ratings: Any, weights: Any, times: Any) -> Interactions:
        shape = len(people), len(self.items_)
        return Interactions.of(
            people.codes, item, shape, ratings, weights, times, are_counts=self.feedback_ == "implicit"
        )

    def _search(self, rows: Interactions, default: Candidate) -> tuple[Candidate, "pl.DataFrame"]:
        seconds = {
            "factors": factors.seconds_for_factors(len(rows.user), self.n_factors, self.n_epochs),
            "item-to-item": seconds_for_item_weights(rows.n_users, rows.n_items, len(rows.user)),
        }
        rng = np.random.default_rng(self._seed())
        return search(self._trial, rows, self._liking(rows) > 0, default, seconds, self.scoring, self.time_limit, rng)

    def _trial(self, rows: Interactions, candidate: Candidate) -> "Recommender":
        model = clone(self)
        model.users_, model.items_ = np.arange(rows.n_users), np.arange(rows.n_items)
        model.feedback_, model.rating_scale_, model.grades_ = self.feedback_, self.rating_scale_, self.grades_
        model._train(rows, candidate)
        return model

    def _train(self, rows: Interactions, chosen: Candidate) -> None:
        self.model_ = chosen.model
        self.half_life_ = float(chosen.half_life)
        self.ridge_ = float(chosen.ridge)
        self.mean_weight_ = float(rows.weight.mean())
        self.popularity_ = np.bincount(rows.item, minlength=rows.n_items)
        self.seen_starts_, self.seen_items_, self.seen_weights_ = rows.starts, rows.item, self._input_weights(rows)
        self.item_weights_: Matrix = None
        if chosen.model == "factors":
            shape, rng = (rows.n_items, self.n_factors), np.random.default_rng(self._seed())
            found = factors.fit_factors(*self._history(rows), self._schedule(), shape, rng)
        else:
            values = self._liking(rows) * rows.weight / self.mean_weight_
            table = sparse.csr_array((values, rows.item, rows.starts), shape=(rows.n_users, rows.n_items))
            self.item_weights_ = fit_item_weights(table, chosen.ridge)
            users, items = (np.zeros((size, 0), dtype=np.float32) for size in table.shape)
            bias = _TIE_BREAK * self.popularity_ / self.popularity_.max()
            found = factors.Factors(users, items, np.zeros(rows.n_users), bias, np.empty(0))
        self.user_factors_, self.item_factors_, self.user_bias_, self.item_bias_, self.thresholds_ = found

    def _liking(self, rows: Interactions) -> Floats:
        return np.ones(len(rows.user)) if self.feedback_ == "implicit" else rows.liking(self.rating_scale_)

    def _input_weights(self, rows: Interactions) -> Array:
        return (self._liking(rows) * rows.weight / self.mean_weight_ * rows.recency(self.half_life_)).astype(np.float32)

    def _history(self, rows: Interactions) -> tuple[factors.History, Floats, int]:
        mode, grade = _MODES[str(self.feedback_)], np.unique(rows.rating, return_inverse=True)[1]
        if mode == factors.ORDINAL:
            grade = np.searchsorted(self.grades_, rows.rating)
        history, order = factors.history_of(rows, grade * (mode != factors.IMPLICIT), self._liking(rows) > 0, mode)
        return history, (rows.weight * rows.recency(self.half_life_))[order], mode

    def _schedule(self) -> factors.Schedule:
        alpha = _DEFAULT_ALPHA[str(self.feedback_)] if self.alpha is None else float(self.alpha)
        return factors.Schedule(resolve_loss(self.loss), alpha, self.learning_rate, self.n_epochs)

    def _seed(self) -> int:
        return check_random_state(self.random_state).randint(2**31 - 1)

    def _rows(self, name: str, ids: Any, size: int | None = None) -> Ints:
        """Look ids up in `users_` or `items_`, through an index that is kept while that array is."""
        known, index = getattr(self, name), getattr(self, f"_{name}index", None)
        if index is None or index.known is not known:
            index = Index(known)
            setattr(self, f"_{name}index", index)
        return index.rows(ids, size)
