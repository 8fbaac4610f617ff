"""Models as a program stores them, and what it then reads from them. All inputs are made up.

A stored case stays here unchanged. New ones may be added.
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
from preflearn.model_selection import calibrate, tune
from preflearn.preprocessing import Reranker, TableEncoder
from preflearn.scorers import Average, Kernelized, Linear, OnColumns, OneHot
from preflearn.text import TextEmbedder, TextVectorizer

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
    standard_errors_ clustered_errors_ segment_shares_ forecasts_ n_dimensions_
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


def _calibrated(model, *arguments, method="predict_proba", given=(X[NEW],)):
    def read(loaded):
        return [answers(loaded, X[NEW]), getattr(loaded, method)(*given), loaded.acceptance_.at(0.6)]

    return lambda: calibrate(model, *arguments, cv=2), read


def _choices(**settings):
    def read(loaded):
        return [loaded.predict_proba(X[:6], sets[:6], options=options[:6]), loaded.summary()]

    rows, sets, options = np.tile(X, (4, 1)), np.arange(192) // 3, list("abc") * 64
    noisy = (rows[:, 0] * np.where(sets < 32, 1, -1) + np.sin(np.arange(192) ** 2)).reshape(-1, 3)
    chosen = (noisy == noisy.max(axis=1, keepdims=True)).ravel()
    return lambda: pref.ChoiceModel(**settings).fit(rows, chosen, sets, options=options, people=sets // 8), read


def _ratings():
    def play(learn, rows):
        return learn(GAMES[rows], GRADE[rows] / 2, times=ROWS[rows] // 2, contexts=ROWS[rows] % 2)

    def read(loaded):
        before = [loaded.leaderboard(), loaded.predict_outcome_proba(GAMES[:4]), loaded.history("w")]
        return [*before, play(loaded.partial_fit, NEW).leaderboard()]

    return lambda: play(pref.DynamicRatings().fit, slice(42)), read


def _reranker():
    """A file only names its model, so none is needed to store one."""
    reranker = Reranker("some/reranker")
    vars(reranker).update(revision_="abc123", checksum_="0" * 64)
    return reranker


def _of_rankings(model):
    return lambda: model.fit(RANKS), lambda loaded: loaded.log_likelihood(RANKS[NEW])


def _item_to_item():
    model = pref.Recommender(model="item-to-item")
    return lambda: model.fit(USERS, ITEMS, times=ROWS), lambda loaded: [loaded.recommend("u1", 3), loaded.similar(5, 2)]


def _with_threshold():
    """No estimator keeps a `Threshold` itself, but a program may note one on its model."""

    def make():
        model = pref.OrdinalRegressor().fit(X, GRADE)
        model.pass_mark_ = pref.Threshold(1)
        return model

    return make, lambda loaded: loaded.pass_mark_ == pref.Threshold(1)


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
_TREES = pref.Trees(4, n_leaves=4)
_AVERAGE = Average([(Linear(), "hinge"), (Kernelized(n_components=6), "logistic"), (_TREES, "logistic")])
_MIXED = FRAME.with_columns(age=np.where(ROWS % 5, X[:, 0], np.nan), kind=WORDS)
_PETS = pl.DataFrame({"query": ["cat", "good dog", "tea"] * 4, "text": ["a fine kitten", "poor puppy", "jam", ""] * 3})
ENCODER = "./encoder"
"""The folder of a tiny sentence encoder, which is stored beside the models."""
_EMBEDDING = TableEncoder(texts=["text"], matches=[["query", "text"]], embedder=TextEmbedder(ENCODER))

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
    # Since format 2
    "loss-Softmax": fitted(pref.PreferenceClassifier(loss=losses.Softmax()), X, CLASSES),
    "gain-costs": fitted(pref.InstanceRanker(costs="gain"), X, GRADE, POOLS),
    "tuned": (lambda: tune(pref.InstanceRanker(), X, GRADE, POOLS, cv=2), lambda loaded: loaded.search_),
    "trees-ranker": fitted(pref.InstanceRanker(scorer=_TREES, costs="ndcg"), X, GRADE, POOLS),
    "trees-gaps-and-categories": fitted(pref.OrdinalRegressor(scorer=_TREES), _MIXED, GRADE, rows=_MIXED[NEW]),
    "trees-labels": fitted(pref.LayeredClassifier(scorer=_TREES), SPARSE, LAYERS, rows=SPARSE[NEW]),
    "trees-monotone": fitted(pref.PreferenceRegressor(scorer=pref.Trees(4, monotone={0: 1})), X, VALUES[:, 0]),
    "average": fitted(pref.InstanceRanker(scorer=_AVERAGE), X, GRADE, POOLS),
    "average-labels": fitted(pref.MultiLabelClassifier(scorer=_AVERAGE), X, UTILITY[:, :2] > 0),
    "one-hot": fitted(pref.OrdinalRegressor(scorer=OneHot(Linear())), _MIXED, GRADE, rows=_MIXED[NEW]),
    "on-columns": fitted(pref.LabelRanker(scorer=OnColumns(_TREES, np.array([0, 2]))), X, RANKS),
    "calibrated-selection": _calibrated(pref.InstanceRanker(), X, GRADE == 2, POOLS),
    "calibrated-pairs": _calibrated(pref.ObjectRanker(), X, PAIRS, method="predict_pair_proba", given=(X, PAIRS)),
    "calibrated-classes": _calibrated(pref.PreferenceClassifier(), X, WORDS),
    "calibrated-labels": _calibrated(pref.MultiLabelClassifier(**_RBF), X, UTILITY > 0),
    "gp-labels": fitted(pref.GPLabelRanker(n_inducing=3), X, RANKS),
    "pairwise-objects": fitted(pref.PairwiseObjectRanker(pref.PreferenceClassifier()), X, PAIRS),
    "choices": _choices(),
    "choices-segments": _choices(n_segments=2, alpha=0.5),
    "ordered-logit": (
        lambda: pref.OrderedLogit().fit(X[:, :2], GRADE),
        lambda loaded: loaded.predict_proba(X[NEW, :2]),
    ),
    "dynamic-ratings": _ratings(),
    "threshold": _with_threshold(),
    "mallows": _of_rankings(pref.Mallows()),
    "plackett-luce": _of_rankings(pref.PlackettLuce()),
    "recommender-item-to-item": _item_to_item(),
    "reranker": (_reranker, lambda loaded: [loaded.model, loaded.revision_, loaded.checksum_]),
    "embeddings": (lambda: _EMBEDDING.fit(_PETS), lambda loaded: loaded.transform(_PETS[:4])),
}
