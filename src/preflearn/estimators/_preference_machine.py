"""The general model: scores fitted to any `Preferences`."""

from dataclasses import dataclass
from typing import ClassVar, Self

from sklearn.utils.metadata_routing import UNUSED

from preflearn._utils.types import Floats, MatrixLike
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.preferences import Preferences
from preflearn.tasks import PreferencesTask


@dataclass(kw_only=True, repr=False, eq=False)
class PreferenceMachine(MarginMachine):
    """Learn scores, and any thresholds, that fulfil a set of `Preferences`. Higher is better.

    The default `mapping=None` keeps the graphs that the preferences come with.

    Parameters
    ----------
    fit_intercept : bool, default=False
        Give each label an unpenalised intercept.
    {shared}

    Examples
    --------
    >>> from preflearn import PreferenceMachine, Preferences
    >>> model = PreferenceMachine(C=0.1).fit([[1.0], [0.0]], Preferences.from_pairs([(0, 1)]))
    >>> model.decision_function([[2.0]]).round(3)
    array([0.2])
    """

    mapping: str | None = None
    fit_intercept: bool = False

    _parameter_constraints: ClassVar = {**MarginMachine._parameter_constraints, "fit_intercept": ["boolean"]}
    __metadata_request__fit: ClassVar = {"preferences": UNUSED}
    __metadata_request__partial_fit: ClassVar = {"preferences": UNUSED}

    def fit(self, X: MatrixLike, preferences: Preferences) -> Self:
        """Fit to preferences whose row numbers refer to X, of shape (n_rows, n_features)."""
        return self._fit(X, preferences)

    def partial_fit(self, X: MatrixLike, preferences: Preferences) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing."""
        return self._partial_fit(X, preferences)

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return scores of shape (n_rows,), or (n_rows, n_labels) for several labels."""
        return self._predict(X)

    def _task(self) -> PreferencesTask:
        return PreferencesTask()
