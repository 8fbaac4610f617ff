import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

from preflearn import (
    GPClassifier,
    GPLabelRanker,
    GPObjectRanker,
    InstanceRanker,
    LabelRanker,
    LayeredClassifier,
    MultiLabelClassifier,
    ObjectRanker,
    OrdinalRegressor,
    PreferenceClassifier,
    PreferenceMachine,
    PreferenceRegressor,
    Preferences,
)
from preflearn._utils.checks import as_vector


def pairs_from(y):
    """The checks know only a target per row, so these adapters turn it into their estimator's supervision."""
    if y is None:
        raise ValueError("requires y to be passed, but the target y is None")
    y = as_vector(y, "y")
    pairs = np.argwhere(y[:, None] > y)
    if not len(pairs):
        raise ValueError("1 sample or one class gives no pair")
    return pairs


class FromGrades:
    def fit(self, X, y):
        return super().fit(X, pairs_from(y))

    def score(self, X, y):
        return super().score(X, pairs_from(y))


class GradedObjectRanker(FromGrades, ObjectRanker):
    def partial_fit(self, X, y):
        return super().partial_fit(X, pairs_from(y))


class GradedProcess(FromGrades, GPObjectRanker):
    pass


class GradedMachine(PreferenceMachine):
    def fit(self, X, y):
        return super().fit(X, Preferences.from_pairs(pairs_from(y)))

    def partial_fit(self, X, y):
        return super().partial_fit(X, Preferences.from_pairs(pairs_from(y)))


def table_from(y, scale):
    if y is None:
        return None
    y = as_vector(y, "y")
    return scale(np.abs(y[:, None] - np.arange(3)).argsort(axis=1, kind="stable").argsort(axis=1))


class FromVector:
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, table_from(y, self.scale), sample_weight=sample_weight)

    def predict(self, X):
        return super().predict(X)[:, 0]

    def score(self, X, y):
        return float(np.mean(self.predict(X) == table_from(y, self.scale)[:, 0]))


class StreamFromVector(FromVector):
    def partial_fit(self, X, y):
        return super().partial_fit(X, table_from(y, self.scale))


class GradedLabelRanker(StreamFromVector, LabelRanker):
    scale = staticmethod(lambda place: place + 1)


class GradedLabelProcess(FromVector, GPLabelRanker):
    scale = staticmethod(lambda place: place + 1)


class GradedLayers(StreamFromVector, LayeredClassifier):
    scale = staticmethod(lambda place: 2 - place)


def expected_failures(estimator):
    if isinstance(estimator, OrdinalRegressor):
        return {
            "check_classifiers_classes": "text grades need an order",
            "check_classifiers_train": "predict cuts at the thresholds, not at the likeliest grade",
        }
    return {}


@parametrize_with_checks(
    [
        InstanceRanker(single_group=True),
        InstanceRanker(single_group=True, kernel="rbf", gamma=0.1, loss="squared_hinge", tol=1e-14),
        GradedObjectRanker(),
        GradedMachine(),
        GradedProcess(optimizer=None),
        GradedLabelProcess(optimizer=None),
        GPClassifier(optimizer=None),
        GradedLabelRanker(),
        GradedLayers(validation_fraction=0),
        PreferenceClassifier(),
        MultiLabelClassifier(),
        OrdinalRegressor(),
        PreferenceRegressor(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
