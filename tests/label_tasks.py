"""Each label task's targets, made from the same utilities."""

import numpy as np

from preflearn import (
    LabelRanker,
    LayeredClassifier,
    MultiLabelClassifier,
    OrdinalRegressor,
    PreferenceClassifier,
    PreferenceRegressor,
)


def utilities(size, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3))
    return X, X @ np.random.default_rng(5).normal(size=(3, 4)) + noise * rng.normal(size=(size, 4))


def layers(utility):
    return np.where(utility == utility.max(axis=1, keepdims=True), 2, utility > 0.5)


TASKS = {
    LabelRanker: lambda utility: (-utility).argsort().argsort() + 1,
    PreferenceClassifier: lambda utility: np.array(list("abcd"))[utility.argmax(axis=1)],
    MultiLabelClassifier: lambda utility: utility > 0.5,
    OrdinalRegressor: lambda utility: np.digitize(utility[:, 0], [-0.5, 0.5]),
    PreferenceRegressor: lambda utility: utility[:, 0] / 2,
    LayeredClassifier: layers,
}
GOOD_SCORE = {OrdinalRegressor: -0.35}
