import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

from preflearn import InstanceRanker, ObjectRanker, PreferenceMachine, Preferences
from preflearn._checks import as_vector


def pairs_from(y):
    """The checks know only a target per row, so these adapters turn it into their estimator's supervision."""
    if y is None:
        raise ValueError("requires y to be passed, but the target y is None")
    y = as_vector(y, "y")
    pairs = np.argwhere(y[:, None] > y)
    if not len(pairs):
        raise ValueError("1 sample or one class gives no pair")
    return pairs


class GradedObjectRanker(ObjectRanker):
    def fit(self, X, y):
        return super().fit(X, pairs_from(y))

    def score(self, X, y):
        return super().score(X, pairs_from(y))


class GradedMachine(PreferenceMachine):
    def fit(self, X, y):
        return super().fit(X, Preferences.from_pairs(pairs_from(y)))


@parametrize_with_checks(
    [
        InstanceRanker(single_group=True),
        InstanceRanker(single_group=True, kernel="rbf", gamma=0.1, loss="squared_hinge", tol=1e-14),
        GradedObjectRanker(),
        GradedMachine(),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
