"""Items that nobody has had yet, placed among those that their features resemble."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from preflearn._utils.types import Ints, Matrix
from preflearn.recommenders._lists import scores_of

if TYPE_CHECKING:
    from preflearn.recommenders._recommender import Recommender

N_NEAREST = 10
_BLOCK_VALUES = 1 << 22
_MAX_HELD_OUT = 2000
_MAX_USERS = 500
_LEAST_TRUST = 0.01  # Above 0, so that new items still have an order, and similar items.


def place_new_items(model: "Recommender", features: Matrix, rows: Ints, rng: np.random.Generator) -> Matrix:
    """Return for each new item (row −1) the share that each known item has in its score.

    A guess from the nearest items is shrunk towards 0, the score of an unknown item. To learn how far, known items are
    held out in turn and guessed alike, and their own scores are regressed on those guesses.
    """
    features = normalize(features)
    known = np.flatnonzero((rows >= 0) & (model.popularity_[rows] > 0))  # An item without users is a guess itself.
    held_out = rng.permutation(known)[:_MAX_HELD_OUT]
    guesses = _nearest(features, held_out, known, rows, model.popularity_)
    agreement = 0.0
    size = 0.0
    for user in rng.permutation(len(model.users_))[:_MAX_USERS]:
        scores = scores_of(model, user)
        guessed = guesses @ scores
        agreement += guessed @ scores[rows[held_out]]
        size += guessed @ guessed
    trust = np.clip(agreement / size if size else 0, _LEAST_TRUST, 1)
    return np.float32(trust) * _nearest(features, np.flatnonzero(rows < 0), known, rows, model.popularity_)


def _nearest(features: Matrix, asked: Ints, known: Ints, rows: Ints, popularity: Ints) -> Matrix:
    """Return for each asked item the shares of its nearest other known ones, by cosine. Ties go to the popular."""
    old = features[known].T
    count = min(N_NEAREST, len(known))
    size = max(1, _BLOCK_VALUES // len(known))
    tie_break = 1e-9 * popularity[rows[known]] / popularity.max()
    parts = []
    for start in range(0, len(asked), size):
        block = asked[start : start + size]
        cosines = safe_sparse_dot(features[block], old, dense_output=True)
        cosines[block[:, None] == known] = -1
        nearest = np.argpartition(-cosines - tie_break, count - 1, axis=1)[:, :count]
        shares = normalize(np.maximum(np.take_along_axis(cosines, nearest, axis=1), 0), "l1")
        entries = shares.ravel(), rows[known][nearest].ravel(), np.arange(len(shares) + 1) * count
        parts.append(sparse.csr_array(entries, shape=(len(shares), len(popularity)), dtype=np.float32))
    return sparse.vstack(parts, format="csr")
