"""Models as a program stores them, and what it then reads from them. All inputs are made up.

This module runs under every release, so it uses public names only.
"""

# ruff: noqa: RUF001

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import preflearn as pref
from preflearn import losses
from preflearn.text import TextVectorizer

ROWS = np.arange(48)
X = np.sin(np.outer(ROWS + 1, [1.3, 2.9, 4.1]) + ROWS[:, None] ** 2).round(2) + np.array([0, 2, 0])
SPARSE = sparse.csr_array(X * (np.abs(X) > 0.5))
UTILITY = X @ [[1, -1, 0.2, 0], [0.5, 0, -0.5, 0.3], [-1, 0.5, 1, -1]] + np.cos(np.outer(ROWS, [5, 7, 11, 13])) / 2
UTILITY -= UTILITY.mean(axis=0)
VALUES, POOLS = 100 + 3 * UTILITY[:, :2], ROWS // 6
GRADES, RANKS = np.digitize(UTILITY[:, :2], [-0.5, 0.5]), 1 + (-UTILITY).argsort().argsort()
GRADE, WORDS = GRADES[:, 0], np.array(["low", "mid", "high"])[GRADES[:, 0]]
CLASSES, LAYERS = np.array(list("dcba"))[UTILITY.argmax(axis=1)], np.maximum(3 - RANKS, 0)
PAIRS = np.array([(a, a + 1) if UTILITY[a, 0] > UTILITY[a + 1, 0] else (a + 1, a) for a in range(15)])
ARCS = pref.Preferences.from_pairs(PAIRS)
FRAME = pl.DataFrame(X, schema=["age", "größe", "price (€)"])
QUERIES = FRAME.with_columns(query=POOLS)
GRAM, NEW = X @ X.T + 1, slice(42, 48)
GAMES = np.array(list("wxyz"))[np.column_stack([ROWS % 4, (ROWS + 1 + ROWS // 4 % 3) % 4])]
USERS, ITEMS = [f"u{row % 7}" for row in ROWS], ROWS * 5 % 11
TEXTS = [
    "The RANKINGS weren't re-ranked; e-mail x_y@example.org 3rd 42 a I",
    "Straße STRASSE ﬁnal ＦＵＬＬ naïve nai\u0308ve café’s İstanbul",
    "東京タワー 学 ภาษาไทย 한 한국어 हिन्दी Привет ΟΔΟΣ",
    "running\u00a0runs\tran\nrunner 😀 generously dying skies co2 full final",
    "",
    None,
]

# The fitted attributes that the manual describes, and those that scikit-learn's conventions promise.
DOCUMENTED = """
    coef_ intercept_ thresholds_ dual_coef_ support_ support_vectors_ gamma_ objective_ duality_gap_ n_iter_ classes_
    n_features_in_ feature_names_in_ is_grouped_ q_ is_multilabel_ order_ logit_slopes_ logit_thresholds_ target_shape_
    decision_threshold_ coding_ levels_ numbers_ accuracies_ log_evidence_ mean_ scale_ cholesky_ mode_ covariance_
    items_ scores_ tie_weight_ alpha_ log_likelihood_ worths_ center_ concentration_ users_ user_factors_ item_factors_
    user_bias_ item_bias_ grades_ popularity_ rows_ ranks_ n_labels_ terms_ idf_
""".split()


def attributes(model):
    """Return the documented attributes that a model has, as plain values."""
    model = model[-1] if isinstance(model, Pipeline) else model
    return {name: plain(getattr(model, name)) for name in DOCUMENTED if hasattr(model, name)}


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, pl.DataFrame):
        return value.to_dict(as_series=False)
    return np.asarray(value.toarray() if sparse.issparse(value) else value).tolist()


def answers(model, rows):
    methods = ["predict", "decision_function"]
    if isinstance(model, pref.OrdinalRegressor | pref.GPClassifier):
        methods += ["predict_score", "predict_proba"]
    return {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}


def fitted(model, *arguments, rows=X[NEW], **options):
    return lambda: model.fit(*arguments, **options), lambda loaded: answers(loaded, rows)


def streamed(model, first_step, *columns, features=X, targets=None):
    """Store a model after 32 rows, and go on with the other 16. `targets` are the same for every chunk."""

    def chunk(number):
        rows = slice(16 * number, 16 * number + 16)
        return features[rows], *(targets or [column[rows] for column in columns])

    def make():
        if first_step == "fit alone":
            return model.fit(features[:32], *(targets or [column[:32] for column in columns]))
        return getattr(model, first_step)(*chunk(0)).partial_fit(*chunk(1))

    def read(loaded):
        before = answers(loaded, features[NEW])
        loaded.partial_fit(*chunk(2))
        return {"before": before, "after": answers(loaded, features[NEW]), "attributes after": attributes(loaded)}

    return make, read


def _committee():
    # The experts are solved again after loading, so they are solved closely.
    expert = pref.InstanceRanker(loss="squared_hinge", tol=1e-12, solver="newton")
    model = pref.Committee(expert, 2, 2, "sum", "accuracy", n_recent=3, max_experts=3)

    def read(loaded):
        before = loaded.predict(X[NEW])
        loaded.partial_fit(X[30:], GRADE[30:], POOLS[30:])
        return [before, loaded.predict(X[NEW]), loaded.chosen_experts(X[NEW]), attributes(loaded)]

    return lambda: model.fit(X[:30], GRADE[:30], POOLS[:30]), read


def _games():
    def read(loaded):
        chances = loaded.predict_proba(GAMES[:4], X[:4, 0]), loaded.predict_tie_proba(GAMES[:4], X[:4, 0])
        return [*chances, loaded.covariance(), loaded.leaderboard()]

    model = pref.BradleyTerry(0.1, ties="davidson")
    return lambda: model.fit(GAMES, GRADE / 2, 1 + ROWS % 2, X[:, 2], clusters=POOLS), read


def _text(**settings):
    return lambda: TextVectorizer(**settings).fit(TEXTS), lambda loaded: loaded.transform([*TEXTS, "RANKS 東京 Café"])


def _recommender(ratings, **settings):
    def read(loaded):
        rated = loaded.predict_rating(USERS[:5], ITEMS[5:10]) if len(loaded.grades_) else None
        return [loaded.predict(USERS[:5], ITEMS[5:10]), loaded.recommend("u1", 3), rated]

    return lambda: pref.Recommender(n_factors=2, n_epochs=5, **settings).fit(USERS, ITEMS, ratings), read


_LOSSES = [
    losses.Hinge(2.0),
    losses.SquaredHinge(0.5),
    losses.Logistic(),
    losses.Exponential(),
    losses.Sigmoid(2.0, 0.5),
    losses.Perceptron(),
]
_RBF = {"kernel": "rbf", "n_components": 6}
_ORDER = ["low", "mid", "high"]
_OWN_CODING = np.array([[1.0, 0], [1, 1], [0, 1], [-1, 0.5]])

# For each file: how to make its model, and what to read from the loaded one.
CASES = {
    **{
        f"loss-{type(loss).__name__}": streamed(pref.InstanceRanker(loss=loss, C=0.5), "fit alone", GRADE, POOLS)
        for loss in _LOSSES
    },
    "online-ranker": streamed(pref.InstanceRanker(equal_groups=True), "partial_fit", GRADE, POOLS),
    "online-ranker-sparse": streamed(pref.InstanceRanker(), "fit", GRADE, POOLS, features=SPARSE),
    "online-ranker-kernel": streamed(pref.InstanceRanker(**_RBF), "partial_fit", GRADE, POOLS),
    "online-objects-kernel": streamed(pref.ObjectRanker(**_RBF), "fit", targets=[PAIRS]),
    "online-machine": streamed(pref.PreferenceMachine(), "partial_fit", targets=[ARCS]),
    "online-ordinal": streamed(pref.OrdinalRegressor(_ORDER), "partial_fit", WORDS),
    "online-ordinal-kernel": streamed(pref.OrdinalRegressor(**_RBF), "fit alone", GRADE),
    "online-ordinal-targets": streamed(pref.OrdinalRegressor(shared_thresholds=False), "fit", GRADES),
    "online-ordinal-shared": streamed(pref.OrdinalRegressor(arcs="adjacent"), "fit alone", GRADES),
    "online-regressor": streamed(pref.PreferenceRegressor(epsilon=0.3), "partial_fit", VALUES[:, 0]),
    "online-regressor-targets": streamed(pref.PreferenceRegressor(), "fit alone", VALUES),
    "online-regressor-kernel": streamed(pref.PreferenceRegressor(**_RBF), "fit", VALUES[:, 0]),
    "online-layered": streamed(pref.LayeredClassifier(validation_fraction=0.5), "fit alone", LAYERS),
    "online-layered-ordinal": streamed(pref.LayeredClassifier(scheme="ordinal"), "partial_fit", LAYERS),
    "online-multilabel": streamed(pref.MultiLabelClassifier(), "fit", UTILITY > 0),
    "online-binary": streamed(pref.MultiLabelClassifier(), "partial_fit", np.where(GRADE > 0, "yes", "no")),
    "coding-one-vs-one": streamed(pref.PreferenceClassifier(coding="one_vs_one"), "fit", CLASSES),
    "coding-random": streamed(pref.LabelRanker(coding="random", n_codes=3, **_RBF), "partial_fit", RANKS),
    "coding-own": streamed(
        pref.PreferenceClassifier(coding=_OWN_CODING, classes=list("dcba"), costs=1 + np.tri(4)), "fit alone", CLASSES
    ),
    "committee": _committee(),
    "two-labels": fitted(pref.PreferenceClassifier(mapping="identity", fit_intercept=False), X, RANKS < 3),
    "feature-names": fitted(pref.OrdinalRegressor(_ORDER, loss="logistic"), FRAME, WORDS, rows=FRAME[NEW]),
    "group-column": fitted(pref.InstanceRanker(group_column="query"), QUERIES, GRADE, rows=QUERIES[NEW]),
    "kernel-precomputed": fitted(pref.LabelRanker(kernel="precomputed"), GRAM, RANKS, rows=GRAM[NEW]),
    "kernel-poly": fitted(pref.ObjectRanker(kernel="poly", degree=2, gamma=0.3, coef0=2.0), X, PAIRS),
    "kernel-sparse": fitted(pref.MultiLabelClassifier(**_RBF), SPARSE, UTILITY > 0, rows=SPARSE[NEW]),
    "kernel-object": fitted(pref.ObjectRanker(kernel=Matern(2.0), random_state=np.random.RandomState(1)), X, PAIRS),
    "pipeline": fitted(make_pipeline(StandardScaler(), pref.PreferenceRegressor()), X, VALUES),
    "gp-kernel": fitted(pref.GPObjectRanker(Matern() + WhiteKernel(), optimizer=None, n_inducing=4), X, PAIRS),
    "gp-ard": fitted(pref.GPClassifier(ard=True, n_inducing=3, noise=0.5), FRAME, WORDS, rows=FRAME[NEW]),
    "neighbours": fitted(pref.NeighborsLabelRanker(3), SPARSE[:9], np.where(RANKS < 4, RANKS, np.nan)[:9]),
    "pairwise": fitted(pref.PairwiseLabelRanker(pref.PreferenceClassifier()), X, np.c_[RANKS[:, :2], 0 * ROWS + 9]),
    "games": _games(),
    "recommender-implicit": _recommender(None, loss=losses.Hinge()),
    "recommender-ordinal": _recommender(GRADE + 1, feedback="ordinal"),
    "text": _text(),
    "text-unstemmed": _text(stop_words=["The", "STRASSE"], stem=False, max_features=40),
}
