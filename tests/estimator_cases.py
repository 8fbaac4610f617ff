"""A tiny case for every model class."""

import numpy as np
import polars as pl

import preflearn

X = np.array([[0.0, 1], [1, 0], [2, 2], [3, 1], [4, 3], [5, 0]])
GRADES, POOLS, PAIRS = np.array([0, 0, 1, 1, 2, 2]), [0, 1, 0, 1, 0, 1], [(1, 0), (3, 2), (5, 0), (2, 4)]
RANKS = np.array([[1, 2, 3], [1, 3, 2], [2, 1, 3], [3, 1, 2], [2, 3, 1], [3, 2, 1]])
TEXTS, GAMES = ["red wine", "white wine", "red apples"], [("a", "b"), ("b", "c"), ("c", "a"), ("a", "c")]
TABLE = pl.DataFrame({"x": X[:, 0], "kind": list("uvuvuv"), "note": TEXTS * 2, "grade": GRADES})


def predict(model):
    return model.predict(X)


def scores(model):
    return model.decision_function(X)


# For each class: the arguments of fit, and what to compare.
CASES = {
    "BradleyTerry": ((GAMES,), lambda model: model.leaderboard()["upper"]),
    "ChoiceModel": ((X, [1, 0, 0, 0, 1, 1], [0, 1, 2, 0, 1, 2]), predict),
    "Committee": ((X, GRADES, POOLS), predict),
    "DynamicRatings": ((GAMES,), lambda model: model.leaderboard()["upper"]),
    "GPClassifier": ((X, GRADES), lambda model: model.predict_proba(X)),
    "GPLabelRanker": ((X, RANKS), lambda model: model.predict_pair_proba(X)),
    "GPObjectRanker": ((X, PAIRS), lambda model: model.predict(X, return_std=True)),
    "InstanceRanker": ((X, GRADES, POOLS), predict),
    "LabelRanker": ((X, RANKS), scores),
    "LayeredClassifier": ((X, 3 - RANKS), predict),
    "Mallows": ((RANKS[:3],), lambda model: model.log_likelihood(RANKS)),
    "MultiLabelClassifier": ((X, RANKS < 3), scores),
    "NeighborsLabelRanker": ((X, RANKS), scores),
    "ObjectRanker": ((X, PAIRS), predict),
    "OrderedLogit": ((X, [0, 1, 2, 0, 1, 1]), lambda model: model.predict_proba(X)),
    "OrdinalRegressor": ((X, GRADES), lambda model: model.predict_proba(X)),
    "PairwiseLabelRanker": ((X, RANKS), scores),
    "PairwiseObjectRanker": ((X, PAIRS), predict),
    "PlackettLuce": ((RANKS[:5],), lambda model: model.log_likelihood(RANKS)),
    "PreferenceClassifier": ((X, GRADES), scores),
    "PreferenceMachine": ((X, preflearn.Preferences.from_pairs(PAIRS)), scores),
    "PreferenceRegressor": ((X, GRADES), predict),
    "Recommender": ((POOLS, GRADES[::-1] + np.arange(6) % 2), lambda model: model.predict([0, 1], [1, 2])),
    "TextVectorizer": ((TEXTS,), lambda model: model.transform(TEXTS).toarray()),
    "command_line": ((), lambda model: model.predict_proba(TABLE)),
}
# What else a fit cannot do without.
KEYWORDS = {"DynamicRatings": {"times": [1, 2, 2, 5]}}
