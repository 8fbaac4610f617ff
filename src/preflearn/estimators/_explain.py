"""Which features weighed most in a linear model's score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import as_indices, check_count
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Ints, MatrixLike
from preflearn.estimators._instance_ranker import InstanceRanker


def explain(
    model: Any,
    X: MatrixLike,
    *,
    label: ArrayLike | None = None,
    k: int = 5,
    feature_names: Sequence[str] | Array | None = None,
) -> list[list[tuple[str, float]]]:
    """Return, for each row, the k largest terms weight · feature of its score, as (name, term).

    Terms are sorted by size, whatever their sign.

    Parameters
    ----------
    model : a fitted linear margin machine, or a Pipeline that ends in one
    X : what the model's `predict` takes
    label : int or array of shape (n_rows,), optional
        The column of the score to explain. By default each row's best.
    feature_names : sequence of str, optional
        By default those of the pipeline, such as its words, or of the data frame.
    """
    check_count(k, "k")
    if isinstance(model, Pipeline):
        if len(model) > 1:
            X = model[:-1].transform(X)
            feature_names = model[:-1].get_feature_names_out() if feature_names is None else feature_names
        model = model[-1]
    check_is_fitted(model)
    if not hasattr(model, "coef_"):
        raise InputError('Only a linear model has a weight per feature. Train with kernel="linear" to explain scores.')
    if isinstance(model, InstanceRanker):
        X = model._split_ids(X, None, is_required=False)[0]
    rows, weights = sparse.csr_array(model._check_features(X, reset=False)), np.atleast_2d(model.coef_)
    if feature_names is None:
        feature_names = getattr(model, "feature_names_in_", [f"x{column}" for column in range(rows.shape[1])])
    if len(feature_names) != rows.shape[1]:
        raise InputError(f"There are {len(feature_names)} names for {rows.shape[1]} features. Pass one per feature.")
    labels: Ints = (rows @ weights.T + model.intercept_).argmax(axis=1) if label is None else as_indices(label, "label")
    if labels.shape not in ((), (rows.shape[0],)) or labels.max() >= len(weights):
        raise InputError(f"label must be a column number below {len(weights)}, or one such per row.")

    explanations = []
    for row, column in enumerate(np.broadcast_to(labels, rows.shape[0])):
        entries = slice(rows.indptr[row], rows.indptr[row + 1])
        features = rows.indices[entries]
        terms = rows.data[entries] * weights[column, features]
        largest = np.argsort(-np.abs(terms), kind="stable")[:k]
        explanations.append([(str(feature_names[features[i]]), float(terms[i])) for i in largest if terms[i]])
    return explanations
