"""What the machines with several scores per row share: intercepts and coding matrices."""

import itertools
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import check_random_state

from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, MatrixLike
from preflearn.estimators._margin_machine import SHARED_DOCS, MarginMachine
from preflearn.solvers import LabelModel

LABEL_DOCS = """\
    fit_intercept : bool, default=True
        Give each label an unpenalised intercept.
    coding : str or array of shape (n_labels, n_codes), default="one_vs_all"
        Label j's weights are Σ coding[j, c] · (the weights of code c), trained jointly, so labels with
        similar rows share what they learn. "one_vs_one" has a ±1 column per pair of labels, and
        "random" is a ±1 error-correcting code. Your own matrix may hold label features or a hierarchy.
    n_codes : int, optional
        The length of a random code. By default 10 · log2(n_labels).
"""


@dataclass(kw_only=True, repr=False, eq=False)
class LabelMachine(MarginMachine):
    fit_intercept: bool = True
    coding: str | ArrayLike = "one_vs_all"
    n_codes: int | None = None

    _shared_docs: ClassVar[str] = LABEL_DOCS + SHARED_DOCS
    _parameter_constraints: ClassVar = {
        **MarginMachine._parameter_constraints,
        "fit_intercept": ["boolean"],
        "coding": [StrOptions({"one_vs_all", "one_vs_one", "random"}), "array-like"],
        "n_codes": [Interval(Integral, 1, None, closed="left"), None],
    }

    def _label_model(self, n_labels: int) -> LabelModel:
        if isinstance(self.coding, str) and self.coding == "one_vs_all":
            return LabelModel(None, self.fit_intercept)
        self.coding_: Floats = self.coding_ if hasattr(self, "coding_") else self._coding_matrix(n_labels)
        # Only the products between the labels' codes matter, and n_labels columns suffice to keep those.
        is_wide = self.coding_.shape[1] > n_labels
        coding = linalg.qr(self.coding_.T, mode="r")[0][:n_labels].T if is_wide else self.coding_
        return LabelModel(coding, self.fit_intercept)

    def _coding_matrix(self, n_labels: int) -> Floats:
        if not isinstance(self.coding, str):
            matrix = as_floats(self.coding, "coding")
            if matrix.ndim != 2 or len(matrix) != n_labels or not matrix.any():
                raise InputError(
                    f"coding must have a row for each of the {n_labels} labels, not all 0; got shape {matrix.shape}."
                )
            return matrix.copy()
        if n_labels == 1:
            return np.ones((1, 1))
        if self.coding == "one_vs_one":
            first, second = np.array(list(itertools.combinations(range(n_labels), 2))).T
            labels = np.arange(n_labels)[:, None]
            return (labels == first) - (labels == second).astype(np.float64)
        return _random_code(n_labels, self.n_codes or int(np.ceil(10 * np.log2(n_labels))), self.random_state)

    def _label_scores(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores.reshape(len(scores), -1)


class ClassMachine(LabelMachine):
    """A machine whose targets name classes or grades, of which a chunk may show only some."""

    def partial_fit(
        self, X: MatrixLike, y: Any, classes: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing.

        The first chunk settles the labels. If it lacks some classes or grades, name them all with `classes`.
        """
        return self._partial_fit(X, y, sample_weight=sample_weight, **({} if classes is None else {"classes": classes}))


def _random_code(n_labels: int, n_codes: int, random_state: Any) -> Floats:
    if n_codes < np.log2(n_labels):
        raise InputError(
            f"{n_codes} codes cannot tell {n_labels} labels apart. Raise n_codes to {np.ceil(np.log2(n_labels)):g}."
        )
    rng, words = check_random_state(random_state), dict[tuple[float, ...], None]()
    while len(words) < n_labels:
        words[tuple(rng.choice([-1.0, 1.0], n_codes))] = None
    return np.array(list(words))
