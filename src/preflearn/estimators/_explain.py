"""Which features weighed most in a model's score."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import as_indices, check_count
from preflearn._utils.errors import InputError, counted
from preflearn._utils.imported import pipeline_class
from preflearn._utils.types import Array, Floats, Ints, MatrixLike
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.estimators._object_ranker import ObjectRanker, own_terms_of
from preflearn.scorers import FittedScorer


def explain(
    model: Any,
    X: MatrixLike,
    *,
    label: ArrayLike | None = None,
    against: MatrixLike | None = None,
    k: int = 5,
    feature_names: Sequence[str] | Array | None = None,
) -> list[list[tuple[str, float]]]:
    """Return, for each row, the k features with the largest parts in its score, as (name, part).

    Parts are sorted by size, whatever their sign. All together they sum to the score less that of a reference, which
    is the same for every row. A linear model's part is weight · feature. Trees credit each split's change to its
    feature. A kernel's gradient is integrated along the line from its mean support vector, or from 0 if X is sparse.
    The part of an item with an id is named "own term".

    Parameters
    ----------
    model : a fitted margin machine, or a Pipeline that ends in one
    X : what the model's `predict` takes
    label : int or array of shape (n_rows,), optional
        The column of the score to explain. By default each row's best.
    against : rows like X, optional
        Explain why each row of X is above the same row of these: the parts then sum to the difference in score.
    feature_names : sequence of str, optional
        By default those of the pipeline, such as its words, or of the data frame.
    """
    check_count(k, "k")
    model = getattr(model, "pipeline_", model)
    if isinstance(model, pipeline_class()):
        if len(model) > 1:
            X = model[:-1].transform(X)
            against = None if against is None else model[:-1].transform(against)
            feature_names = model[:-1].get_feature_names_out() if feature_names is None else feature_names
        model = model[-1]
    check_is_fitted(model)
    if not isinstance(model, MarginMachine):
        raise InputError(f"Only a margin machine's scores are explained by feature, not a {type(model).__name__}'s.")
    rows = model._features(X)
    scores = model._scores(X)
    if feature_names is None:
        feature_names = getattr(model, "feature_names_in_", [f"x{column}" for column in range(rows.shape[1])])
    elif len(feature_names) == rows.shape[1] + 1 and (id_column := getattr(model, "id_column", None)) is not None:
        position = list(X.columns).index(id_column) if isinstance(id_column, str) else id_column
        feature_names = np.delete(np.array(feature_names, dtype=object), position)
    if len(feature_names) != rows.shape[1]:
        raise InputError(
            f"Got {counted(len(feature_names), 'names')} for {counted(rows.shape[1], 'features')}. "
            "Pass one per feature."
        )
    labels: Ints = scores.argmax(axis=1) if label is None else as_indices(label, "label")
    if labels.shape not in ((), (len(scores),)) or labels.max() >= scores.shape[1]:
        raise InputError(f"label must be a column number below {scores.shape[1]}, or one such per row.")
    parts = sparse.csr_array(model.scorer_.contributions(rows, np.broadcast_to(labels, len(scores))))
    if against is not None:
        others = model._features(against)
        if others.shape[0] != len(scores):
            raise InputError(
                f"against has {counted(others.shape[0], 'rows')}, but X has {len(scores)}. Pass one per row."
            )
        parts = parts - sparse.csr_array(model.scorer_.contributions(others, np.broadcast_to(labels, len(scores))))
    if isinstance(model, ObjectRanker) and model.id_column is not None:
        own = own_terms_of(model, X) - (0 if against is None else own_terms_of(model, against))
        parts = sparse.hstack([parts, own[:, None]], format="csr")
        feature_names = [*feature_names, "own term"]

    explanations = []
    for start, stop in pairwise(parts.indptr):
        features = parts.indices[start:stop]
        terms = parts.data[start:stop]
        largest = np.argsort(-np.abs(terms), kind="stable")[:k]
        explanations.append([(str(feature_names[features[i]]), float(terms[i])) for i in largest if terms[i]])
    return explanations


def is_explainable(model: Any) -> bool:
    return isinstance(model, MarginMachine) and _has_parts(model.scorer_)


def _has_parts(scorer: Any) -> bool:
    """All of our scorers have, but one of the user's own may not, and may be a member of ours."""
    members = [scorer.member] if hasattr(scorer, "member") else getattr(scorer, "members", [])
    return type(scorer).contributions is not FittedScorer.contributions and all(map(_has_parts, members))


def importances(model: MarginMachine, X: MatrixLike) -> Floats:
    """Return each feature's share in the summed sizes of these rows' parts, for each row's best label."""
    terms = model.scorer_.contributions(model._features(X), model._scores(X).argmax(axis=1))
    sizes = abs(sparse.csr_array(terms)).sum(axis=0)
    return sizes / (sizes.sum() or 1.0)
