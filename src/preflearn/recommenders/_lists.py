"""A fitted recommender's scores and best items, by row number."""

import copy
from typing import Any

import numpy as np

from preflearn._utils.arrays import expand_ranges, sum_by
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.recommenders._ids import Index, group_ids
from preflearn.targets import ndcg_of_retrieved

Fitted = Any
"""A fitted `Recommender`, or anything with its arrays."""


def scores_of(model: Fitted, user: int) -> Floats:
    """Return a known user's score for every item, without the user's bias."""
    scores = model.item_factors_ @ model.user_factors_[user] + model.item_bias_
    return scores if model.item_weights_ is None else scores + from_seen_items(model, user)


def from_seen_items(model: Fitted, user: int) -> Floats:
    own, weights = slice(model.seen_starts_[user], model.seen_starts_[user + 1]), model.item_weights_
    seen = model.seen_items_[own]
    owner, entries = expand_ranges(weights.indptr[seen], weights.indptr[seen + 1])
    return sum_by(weights.indices[entries], weights.data[entries] * model.seen_weights_[own][owner], len(model.items_))


def best_unseen(model: Fitted, user: int, k: int, is_allowed: Mask | None = None) -> tuple[Ints, Floats]:
    """Return the rows and scores of a user's best unseen items, or for the row -1 those of the most popular."""
    if user < 0:
        scores = model.popularity_.astype(np.float64)
    else:
        scores = scores_of(model, user)
        scores[model.seen_items_[model.seen_starts_[user] : model.seen_starts_[user + 1]]] = -np.inf
    if is_allowed is not None:
        scores[~is_allowed] = -np.inf
    best = best_of(scores, k)
    return best, scores[best].astype(np.float64) + (model.user_bias_[user] if user >= 0 else 0)


def best_of(scores: Floats, k: int) -> Ints:
    k = min(k, len(scores))
    best = np.flatnonzero((scores >= np.partition(scores, -k)[-k]) & np.isfinite(scores))
    return best[np.argsort(-scores[best], kind="stable")][:k]


def similarities(model: Fitted, item: int) -> Floats:
    """Return the cosines of the factors, or the mean of the weights from the item and to it."""
    if model.item_weights_ is None:
        norms = np.linalg.norm(model.item_factors_, axis=1).astype(np.float64)
        return model.item_factors_ @ model.item_factors_[item] / np.maximum(norms * norms[item], 1e-300)
    unit = np.arange(len(model.items_)) == item
    return (model.item_weights_[[item]].toarray()[0] + model.item_weights_ @ unit) / 2


def ndcg_and_recall(model: Fitted, users: Any, items: Any, k: int) -> tuple[Floats, Floats]:
    """Measure each distinct user's k recommendations against their listed items."""
    people, things = group_ids(users, len(users)), group_ids(items, len(users))
    if not len(people):
        raise InputError("There is no interaction to score against. Pass at least one.")
    user_rows, item_rows = Index(model.users_).rows(people.ids), Index(model.items_).rows(things.ids)
    ndcg, recall = np.empty((2, len(people)))
    for rows in people.rows_in_order():
        user, wanted = people.codes[rows[0]], item_rows[np.unique(things.codes[rows])]
        hits = np.isin(best_unseen(model, user_rows[user], k)[0], wanted)
        ndcg[user] = ndcg_of_retrieved(hits, np.ones(len(wanted)), k)
        recall[user] = hits.sum() / len(wanted)
    return ndcg, recall


def by_popularity(model: Fitted) -> Fitted:
    """Return a baseline that gives every user the most popular items that they have not seen."""
    baseline = copy.copy(model)
    baseline.user_factors_ = model.user_factors_[:, :0]
    baseline.item_factors_ = model.item_factors_[:, :0]
    baseline.item_bias_ = model.popularity_.astype(float)
    baseline.item_weights_ = None
    return baseline
