"""Primary and secondary categories, against the two baselines of Aiolli and Sperduti."""

import itertools
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import label_ranking_average_precision_score
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC

from benchmarks.harness import benchmark, command, data, extra_memory, say, timed
from preflearn import LabelRanker, LayeredClassifier, MultiLabelClassifier
from preflearn.metrics import layer_pair_f1, layered_f1
from preflearn.metrics._layers import best_decision_threshold
from preflearn.model_selection import tune
from preflearn.tasks._layers import layers_from_scores
from preflearn.text import TextVectorizer


def documents(folder, vectorizer_type=TextVectorizer, **layer_of_column):
    """Return (X, Y) for training and for testing."""
    parts = [pl.read_csv(data(*folder, f"{part}.csv.gz"), infer_schema=False) for part in ("train", "test")]
    vectorizer = vectorizer_type(min_df=2).fit(parts[0]["text"])
    labels = MultiLabelBinarizer().fit(parts[0][next(iter(layer_of_column))].str.split("|"))

    def table(part):
        sets = ((layer, part[name].str.split("|").fill_null([])) for name, layer in layer_of_column.items())
        return sum(layer * labels.transform(column) for layer, column in sets)

    return [(vectorizer.transform(part["text"]), table(part)) for part in parts]


def arxiv_documents():
    return documents(("layered", "arxiv"), primary=2, secondary=1)


def svm(X, is_positive, C):
    """Return a function that scores rows."""
    if is_positive.all() or not is_positive.any():
        return lambda rows: np.full(rows.shape[0], -1.0)
    return LinearSVC(C=C, tol=0.1, random_state=0).fit(X, is_positive).decision_function


def all_scores(scorers, X):
    return np.column_stack([scorer(X) for scorer in scorers])


class Baseline1:
    """One SVM per category, with the primary and the secondary documents as positives."""

    def __init__(self, X, Y, C):
        self.scorers = [svm(X, column > 0, C) for column in Y.T]

    def scores(self, X):
        return all_scores(self.scorers, X)


class Baseline2:
    """A decision DAG of one-against-one SVMs for the primary, and one SVM per category for being secondary."""

    def __init__(self, X, Y, C):
        primary = Y.argmax(axis=1)
        rows_of = [np.flatnonzero(primary == label) for label in range(Y.shape[1])]
        self.duels = {}
        for first, second in itertools.combinations(range(Y.shape[1]), 2):
            rows = np.concatenate([rows_of[first], rows_of[second]])
            self.duels[first, second] = svm(X[rows], primary[rows] == first, C)
        self.scorers = [svm(X[column < 2], column[column < 2] == 1, C) for column in Y.T]

    def scores(self, X):
        scores = all_scores(self.scorers, X)
        # The first and the last category that are left meet, and the loser leaves.
        first, last = np.zeros(X.shape[0], dtype=int), np.full(X.shape[0], len(self.scorers) - 1)
        while first[0] < last[0]:
            first_wins = np.empty(X.shape[0], dtype=bool)
            for label in np.unique(first):
                rows = np.flatnonzero(first == label)
                first_wins[rows] = self.duels[label, last[rows[0]]](X[rows]) > 0
            first, last = first + ~first_wins, last - first_wins
        scores[np.arange(X.shape[0]), first] = scores.max() + 1
        return scores


def one_threshold(Y, scores):
    return best_decision_threshold(sparse.csr_array(Y), scores, np.ones(len(Y)))


def threshold_per_category(Y, scores):
    """Move each category's threshold in turn from the best shared one, while F1³ rises."""
    thresholds = np.full(Y.shape[1], one_threshold(Y, scores))
    true = sparse.csr_array(Y)
    best = 0
    for label, shift in itertools.product(range(Y.shape[1]), (0, -0.2, -0.1, 0.1, 0.2)):
        trial = thresholds + shift * (np.arange(Y.shape[1]) == label)
        if (quality := layered_f1(true, layers_from_scores(scores, trial))) > best:
            best = quality
            thresholds = trial
    return thresholds


def hold_out(X, Y):
    is_held = np.random.RandomState(0).rand(X.shape[0]) < 0.2
    return (X[~is_held], Y[~is_held]), (X[is_held], Y[is_held])


def describe(Y, layers):
    pairs = ", ".join(f"{value:.3f}" for value in layer_pair_f1(Y, layers).values())
    return f"F1³ {layered_f1(Y, layers):.4f} (PS, SN, PN: {pairs})"


@benchmark
def arxiv_speed():
    """arXiv, 30,000 documents and 108 categories, C=0.3, against one LinearSVC(tol=0.1) per category"""
    (X, Y), (X_test, Y_test) = arxiv_documents()
    fit, held = hold_out(X, Y)
    ours, _ = timed(lambda: LayeredClassifier(C=0.3, validation_fraction=0).fit(X, Y))
    theirs, peer = timed(lambda: Baseline1(X, Y, 0.3), warm_up=False)
    say(f"one fit: preflearn {ours:.1f} s, LinearSVC {theirs:.1f} s: {theirs / ours:.1f}x")
    ours, model = timed(lambda: LayeredClassifier(C=0.3).fit(X, Y), warm_up=False)
    extra, threshold = timed(lambda: one_threshold(held[1], Baseline1(*fit, 0.3).scores(held[0])), warm_up=False)
    say(f"with the held-out threshold: {ours:.1f} s and {theirs + extra:.1f} s: {(theirs + extra) / ours:.1f}x")
    say(f"preflearn {describe(Y_test, model.predict(X_test))}")
    say(f"LinearSVC {describe(Y_test, layers_from_scores(peer.scores(X_test), threshold))}")


@benchmark
def arxiv_defaults():
    """arXiv with scikit-learn's TfidfVectorizer(min_df=2): the default fit against a default LinearSVC per category"""
    (X, Y), _ = documents(("layered", "arxiv"), TfidfVectorizer, primary=2, secondary=1)
    ours, _ = timed(lambda: LayeredClassifier().fit(X, Y))
    theirs, _ = timed(lambda: [LinearSVC().fit(X, column > 0) for column in Y.T], warm_up=False)
    say(f"preflearn {ours:.1f} s with its threshold, LinearSVC {theirs:.1f} s: {theirs / ours:.1f}x")


@benchmark
def arxiv_tuning():
    """`train layered` on arXiv: choosing C, against one fit with a given C; imports apart"""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("train.csv.gz").symlink_to(data("layered", "arxiv", "train.csv.gz").resolve())
        line = "train layered train.csv.gz --text text --secondary secondary --ignore id --model linear -o model.plm"
        one, _ = timed(lambda: command(f"{line} -C 0.3 --cv 0"))
        tuned, _ = timed(lambda: command(line), warm_up=False)
    say(f"one fit {one:.1f} s, tuned {tuned:.1f} s: {tuned / one:.1f}x its time")


@benchmark
def arxiv():
    """arXiv; C and the thresholds chosen on held-out training rows"""
    (X, Y), (X_test, Y_test) = arxiv_documents()
    for settings in ({}, {"arcs": "all"}, {"loss": "hinge"}, {"scheme": "ordinal"}):
        model = tune(LayeredClassifier(**settings), X, Y)
        say(f"preflearn {settings or 'default'}, C={model.C}: {describe(Y_test, model.predict(X_test))}")
    fit, (X_held, Y_held) = hold_out(X, Y)
    for baseline in (Baseline1, Baseline2):
        held = {C: baseline(*fit, C).scores(X_held) for C in (0.1, 0.316, 1, 3.16)}
        C = max(held, key=lambda C: layered_f1(Y_held, layers_from_scores(held[C], one_threshold(Y_held, held[C]))))
        scores = baseline(X, Y, C).scores(X_test)
        for choose in (one_threshold, threshold_per_category):
            layers = layers_from_scores(scores, choose(Y_held, held[C]))
            say(f"{baseline.__name__}, C={C}, {choose.__name__.replace('_', ' ')}: {describe(Y_test, layers)}")


@benchmark
def reuters():
    """Reuters-21578 (ModApte), average precision of the category ranking; C chosen on held-out training rows"""
    (X, Y), (X_test, Y_test) = documents(("multilabel", "reuters21578"), labels=1)

    def from_ranks(true, ranks):
        return label_ranking_average_precision_score(true, -ranks)

    model = tune(LabelRanker(), X, Y > 0, scoring=from_ranks)
    say(f"preflearn LabelRanker, C={model.C}: {from_ranks(Y_test, model.predict(X_test)):.4f}")
    folds = [np.arange(len(Y)) % 3 == fold for fold in range(3)]

    def held_out(C):
        return np.mean([from_ranks(Y[held], -Baseline1(X[~held], Y[~held], C).scores(X[held])) for held in folds])

    C = max((0.1, 0.316, 1, 3.16, 10, 31.6), key=held_out)
    say(f"one-vs-rest LinearSVC, C={C}: {from_ranks(Y_test, -Baseline1(X, Y, C).scores(X_test)):.4f}")


def simulated_patents(n_rows=46_324, n_labels=630, n_words=60_000):
    """Each document has 100 common words, 30 of its primary category's, and for a third 15 of a secondary one's."""
    rng = np.random.default_rng(0)
    rows = np.arange(n_rows)
    frequency = 1 / (10 + np.arange(n_labels))
    primary, secondary = rng.choice(n_labels, (2, n_rows), p=frequency / frequency.sum())
    secondary = np.where(rng.random(n_rows) < 0.34, secondary, primary)
    topics = rng.integers(n_words // 10, size=(n_labels, 400))
    own = [
        topics[label[:, None], rng.integers(400, size=(n_rows, count))]
        for label, count in ((primary, 30), (secondary, 15))
    ]
    words = np.hstack([(n_words ** rng.random((n_rows, 100))).astype(int), *own])
    X = sparse.csr_array((np.ones(words.size), (rows.repeat(words.shape[1]), words.ravel())), shape=(n_rows, n_words))
    X.data = np.log(n_rows / np.bincount(X.indices)[X.indices])
    Y = np.zeros((n_rows, n_labels), dtype=np.int8)
    Y[rows, secondary] = 1
    Y[rows, primary] = 2
    return normalize(X), sparse.csr_array(Y)


@benchmark
def patents():
    """Simulated text of the WIPO-alpha set's size: 46,324 documents, 630 categories, 60,000 words"""
    X, Y = simulated_patents()
    LayeredClassifier(solver="dual").fit(X[:20], Y[:20])
    start = time.perf_counter()
    memory, model = extra_memory(lambda: LayeredClassifier().fit(X, Y))
    say(f"{time.perf_counter() - start:.0f} s, {memory / 1000:.2f} GB beyond X, duality gap {model.duality_gap_:.1e}")


def simulated_tags(n_labels, n_rows=10_000, n_words=5_000):
    """Each document has three labels, 8 of the 20 words of each, and 26 words at random."""
    rng = np.random.default_rng(0)
    rows = np.arange(n_rows)
    labels = rng.integers(n_labels, size=(n_rows, 3))
    topics = rng.integers(n_words, size=(n_labels, 20))
    own = topics[labels.repeat(8, axis=1), rng.integers(20, size=(n_rows, 24))]
    words = np.hstack([own, rng.integers(n_words, size=(n_rows, 26))])
    X = sparse.csr_array((np.ones(words.size), (rows.repeat(50), words.ravel())), shape=(n_rows, n_words))
    Y = sparse.csr_array((np.ones(labels.size), (rows.repeat(3), labels.ravel())), shape=(n_rows, n_labels))
    return normalize(X), Y > 0


@benchmark
def many_labels():
    """One fit of MultiLabelClassifier to 10,000 sparse rows of 5,000 features, with 1,000 labels and with 5,000"""
    MultiLabelClassifier().fit(*simulated_tags(200, n_rows=2000))

    def measure(n_labels):
        fit = partial(MultiLabelClassifier().fit, *simulated_tags(n_labels))
        seconds, (memory, model) = timed(partial(extra_memory, fit), runs=1, warm_up=False)
        say(f"{n_labels:,}: {seconds:.1f} s, {memory:.0f} MB: {memory * 1e6 / model.coef_.nbytes:.1f}x the weights")
        return seconds

    few = measure(1000)
    say(f"five times the labels take {measure(5000) / few:.1f}x the time")
