"""What the machines with several scores per row share: intercepts and coding matrices."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import MatrixLike
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.estimators._parameters import SHARED_DOCS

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


class ClassMachine(LabelMachine):
    """A machine whose targets name classes or grades, of which a chunk may show only some."""

    def partial_fit(
        self, X: MatrixLike, y: Any, classes: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing.

        The first chunk settles the labels. If it lacks some classes or grades, name them all with `classes`.
        """
        return self._partial_fit(X, y, sample_weight=sample_weight, classes=classes)
