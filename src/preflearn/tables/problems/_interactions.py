"""Rows of users and items, and how well a recommender foresees some of them from the others."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from preflearn import metrics
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Array, Floats, Mask
from preflearn.recommenders import Index, Recommender, by_popularity, group_ids, ndcg_and_recall
from preflearn.tables._fingerprints import row_fingerprints
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables._verdict import Verdict
from preflearn.targets import ids_as_series

LIST_LENGTH = 10
_HELD_OUT_SHARE = 0.1
_MOST_TESTED_USERS = 2000


@dataclass(frozen=True)
class InteractionRows:
    users: Array
    items: Array
    ratings: Floats | None
    weights: Floats | None
    times: Floats | None

    def take(self, is_kept: Mask) -> Self:
        return replace(self, **{name: values[is_kept] for name, values in vars(self).items() if values is not None})

    def fit(self, model: Recommender) -> Recommender:
        return model.fit(self.users, self.items, self.ratings, sample_weight=self.weights, times=self.times)

    def join(self, model: Recommender) -> Recommender:
        return model.with_users(self.users, self.items, self.ratings, sample_weight=self.weights, times=self.times)

    def latest(self, share: float) -> Mask:
        """Mark this share of each user's items, but never all: the latest, or without times any."""
        people = group_ids(self.users, len(self.users))
        things = group_ids(self.items, len(self.items))
        pairs, pair_of_row = np.unique(np.column_stack([people.codes, things.codes]), axis=0, return_inverse=True)
        times = np.full(len(pairs), np.inf)
        np.minimum.at(times, pair_of_row, 0.0 if self.times is None else self.times)
        order = np.lexsort((row_fingerprints(pairs + 1), times, pairs[:, 0]))
        sizes = np.bincount(pairs[:, 0])
        n_later = np.empty(len(pairs))
        n_later[order] = np.cumsum(sizes)[pairs[order, 0]] - np.arange(len(pairs)) - 1
        return (n_later < np.minimum(np.ceil(share * sizes), sizes - 1)[pairs[:, 0]])[pair_of_row]


def held_out_verdict(unfitted: Recommender, rows: InteractionRows, time: str | None) -> tuple[Any, Verdict | None]:
    """Test on some users' latest items. Return the settings to train with, which "auto" chose without those items."""
    people = group_ids(rows.users, len(rows.users))
    is_tested = np.random.default_rng(0).permutation(len(people)) < _MOST_TESTED_USERS
    is_held_out = rows.latest(_HELD_OUT_SHARE) & is_tested[people.codes]
    with suppress(InputError), warnings.catch_warnings(action="ignore"):  # The fit to all the rows speaks for both.
        if is_held_out.any():
            trial = rows.take(~is_held_out).fit(clone(unfitted))
            measures = measure_recommendations(trial, rows.take(is_held_out), unfitted.scoring)
            which = "a tenth of the items" if time is None else f"the latest tenth, by {time!r}, of the items"
            verdict = measures.only(unfitted.scoring).verdict(f"{which} of {counted(measures.n_units, 'users')}")
            chosen = clone(unfitted).set_params(model=trial.model_, ridge=trial.ridge_, half_life=trial.half_life_)
            if hasattr(trial, "search_"):
                chosen.search_ = trial.search_
            return chosen, verdict
    return unfitted, None


def measure_recommendations(model: Recommender, rows: InteractionRows, metric: str | None) -> Measures:
    """A new user's earlier half is taken as their history, and the later half is what is to be foreseen."""
    if model.feedback == "implicit" and rows.ratings is not None:
        rows = rows.take(rows.ratings > 0)
    n_rows = len(rows.users)
    is_new = Index(model.users_).rows(rows.users) < 0
    notes = []
    can_learn = model.feedback_ in ("implicit", "graded") or (model.feedback_ and rows.ratings is not None)
    if is_new.any() and can_learn and (is_history := is_new & _has_later(rows) & ~rows.latest(0.5)).any():
        model = rows.take(is_history).join(model)
        count = counted(len(set(rows.users[is_history])), "new users")
        notes.append(f"For {count}, the earlier half of their items was the history, and the rest was tested.")
        rows = rows.take(~is_history)
    people = group_ids(rows.users, len(rows.users))
    users = people.ids[people.codes]
    scores = model.predict(users, rows.items)  # It also warns of unknown ids.
    cutoff = (metric or "").partition("@")[2]
    k = int(cutoff) if cutoff.isdecimal() else LIST_LENGTH

    def of_lists(recommender: Recommender) -> Metrics:
        ndcg, recall = ndcg_and_recall(recommender, users, rows.items, k)
        return {f"ndcg@{k}": Mean(ndcg), f"recall@{k}": Mean(recall)}

    def of_ratings(scores: Floats, predicted: Any) -> Metrics:
        found: Metrics = {}
        if rows.ratings is None or cutoff:
            return found
        if accuracy := metrics.pairwise_accuracy(rows.ratings, scores, groups=users, per_group=True):
            found["pairwise_accuracy"] = Mean.by_id(accuracy, people.ids)
        if len(model.grades_):
            errors = np.bincount(people.codes, np.abs(rows.ratings - predicted)) / people.sizes
            found["mean_absolute_error"] = Mean(errors, people.sizes)
        return found

    def rules() -> dict[str, Metrics]:
        found = {"popularity": of_lists(by_popularity(model))}
        if rows.ratings is not None and (constant := of_ratings(np.zeros(len(users)), np.median(rows.ratings))):
            found["a constant answer"] = constant
        return found

    predicted = model.grades_[np.searchsorted(model.thresholds_, scores)] if len(model.grades_) else None
    n_unknown = int(np.sum(Index(model.users_).rows(people.ids) < 0))
    return Measures(
        {"rows": n_rows, "users": len(people), "unknown_users": n_unknown},
        len(people),
        of_lists(model) | of_ratings(scores, predicted),
        rules,
        ids=ids_as_series(people.ids).alias("user"),
        notes=notes,
    )


def _has_later(rows: InteractionRows) -> Mask:
    """Mark the rows of users who have an item to test on."""
    people = group_ids(rows.users, len(rows.users))
    return (np.bincount(people.codes, rows.latest(0.5)) > 0)[people.codes]
