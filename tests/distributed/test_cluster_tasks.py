"""Classes, label sets, layers, values and pairs on a cluster, against the same fits in memory."""

from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from scipy import sparse
from sklearn.base import clone

from preflearn import (
    LayeredClassifier,
    MultiLabelClassifier,
    ObjectRanker,
    PreferenceClassifier,
    PreferenceMachine,
    PreferenceRegressor,
    Preferences,
    Trees,
    load,
)
from preflearn.distributed._client import _local_cluster
from preflearn.estimators import label_scores
from preflearn.metrics import best_decision_threshold
from preflearn.tables import _cluster

RNG, N = np.random.default_rng(0), 240
X = RNG.normal(size=(N, 4)) + np.array([0, 0, 0, 5])
UTILITY = X[:, :3] @ RNG.normal(size=(3, 4)) + RNG.normal(size=(N, 4)) / 2
# In this order each partition lacks some classes, and the first has no weight.
X, UTILITY = (table[np.argsort(UTILITY.argmax(axis=1), kind="stable")] for table in (X, UTILITY))
WEIGHT = RNG.integers(0, 3, N) * (np.arange(N) >= 80)
NAMES, ORDER = np.array(["ash", "beech", "cedar", "douglas fir"]), np.argsort(-UTILITY)
CLASSES, SETS = NAMES[ORDER[:, 0]], UTILITY > 0.5
LAYERS = np.where(np.arange(4) == ORDER[:, :1], 2, SETS)
VALUES = 1000 + 50 * UTILITY[:, :2]
PAIRS = np.column_stack([np.arange(400) % 200, (np.arange(400) + RNG.integers(1, 200, 400)) % 200])
OUTCOME = np.digitize(UTILITY[PAIRS, 0] @ [1, -1], [-0.2, 0.2]) / 2
SMOOTH = {"loss": "squared_hinge"}


@pytest.fixture(scope="module")
def client():
    with _local_cluster(2, None) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def in_process():
    """The same tasks run without the trips to workers, which take most of a small fit's time."""
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array, size=80):
    if sparse.issparse(array):
        return chunked(array.toarray(), size).map_blocks(sparse.csr_array)
    return da.from_array(array, chunks=(size, *np.shape(array)[1:]))


def assert_same_fit(spread, alone, rows=X):
    assert spread.duality_gap_ <= spread.tol
    assert spread.objective_ == pytest.approx(alone.objective_, rel=1.5 * spread.tol)
    found, expected = label_scores(spread, rows), label_scores(alone, rows)
    assert np.abs(found - expected).mean() < 0.02 * expected.std()


@pytest.mark.parametrize(
    ("model", "y", "weight"),
    [
        (PreferenceClassifier(), CLASSES, None),
        (PreferenceClassifier(loss="softmax", coding="one_vs_one"), np.roll(CLASSES, 40), WEIGHT),
        (PreferenceClassifier(classes=NAMES[::-1], costs=1 + np.tri(4), **SMOOTH), CLASSES, None),
        (PreferenceClassifier(mapping="identity", **SMOOTH), ORDER[:, :2], None),
        (PreferenceClassifier(**SMOOTH), np.eye(4, dtype=int)[ORDER[:, 0]], None),
        (MultiLabelClassifier(**SMOOTH), np.where(np.arange(N) < 160, "no", "yes"), None),
        (MultiLabelClassifier(), sparse.csr_array(SETS * (np.arange(N) >= 80)[:, None]), None),
        (MultiLabelClassifier(loss="logistic"), np.where(UTILITY < -2, np.nan, SETS), WEIGHT),
        (PreferenceRegressor(C=100), VALUES[:, 0], None),
        (PreferenceRegressor(epsilon=5, **SMOOTH), VALUES, WEIGHT),
        (PreferenceRegressor(fit_intercept=False, **SMOOTH), VALUES[:, 0], None),
        (LayeredClassifier(validation_fraction=0.4), LAYERS, 1 + WEIGHT),
        (LayeredClassifier(scheme="ordinal", validation_fraction=0), sparse.csr_array(LAYERS), WEIGHT),
        (LayeredClassifier(kernel="rbf"), LAYERS, None),
    ],
)
def test_a_target_per_row_gives_the_fit_of_one_machine(in_process, model, y, weight):
    alone = clone(model).set_params(tol=1e-5).fit(X, y, sample_weight=weight)
    spread = clone(alone).fit(chunked(X), chunked(y), sample_weight=None if weight is None else chunked(weight))
    assert_same_fit(spread, alone)
    predicted = spread.predict(chunked(X))
    assert isinstance(predicted, np.ndarray)
    if isinstance(model, PreferenceRegressor):
        np.testing.assert_allclose(spread.level_, alone.level_)
        np.testing.assert_allclose(predicted, alone.predict(X), atol=1)
    else:
        assert np.mean(predicted == alone.predict(X)) > 0.98
    np.testing.assert_array_equal(getattr(spread, "classes_", []), getattr(alone, "classes_", []))


@pytest.mark.parametrize("stride", [1, 3])
def test_the_secondary_cut_comes_from_rows_that_the_first_fit_lacked(in_process, stride, monkeypatch):
    monkeypatch.setattr("preflearn.distributed._supervised.sampling_stride", lambda n_rows: stride)
    spaced = np.arange(0, N, stride)
    held = spaced[np.random.RandomState(0).rand(len(spaced)) < 0.5]
    model = LayeredClassifier(validation_fraction=0, tol=1e-8)
    first, final = clone(model).fit(np.delete(X, held, 0), np.delete(LAYERS, held, 0)), clone(model).fit(X, LAYERS)
    scores = first.decision_function(X[held]) - first.thresholds_[0] + final.thresholds_[0]
    expected = best_decision_threshold(sparse.csr_array(LAYERS[held]), scores, np.ones(len(held)))
    # The last partition is one row, and that one is held out.
    sizes = (held[-1], 1, N - held[-1] - 1) if held[-1] < N - 1 else (N - 1, 1)
    model.set_params(validation_fraction=0.5).fit(chunked(X, sizes), LAYERS)
    assert model.decision_threshold_ == pytest.approx(expected, abs=2e-3)
    assert abs(expected - final.decision_threshold_) > 0.02


@pytest.mark.parametrize(
    ("model", "rows", "spread_as"),
    [
        (ObjectRanker(), X, np.asarray),
        (ObjectRanker(loss="logistic"), sparse.csr_array(X * (X > 0)), lambda column: chunked(column, 150)),
        (ObjectRanker(kernel="rbf", gamma=0.2, **SMOOTH), X, np.ndarray.tolist),
        (ObjectRanker(kernel="rbf", **SMOOTH), X[:200], np.asarray),
    ],
)
def test_pairs_reach_rows_in_any_partition(in_process, model, rows, spread_as):
    weight = np.where(np.arange(400) < 150, 0, 1 + np.arange(400) % 2)
    alone = clone(model).set_params(tol=1e-5).fit(rows, PAIRS, OUTCOME, pair_weight=weight)
    spread = clone(alone).fit(chunked(rows), spread_as(PAIRS), spread_as(OUTCOME), pair_weight=spread_as(weight))
    assert_same_fit(spread, alone, rows)
    if model.kernel == "rbf":
        np.testing.assert_array_equal(spread.support_vectors_, rows[spread.support_])


def test_data_frames_with_an_empty_partition(client):
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=CLASSES, is_kept=np.arange(N) // 60 != 1)
    votes = pd.DataFrame(PAIRS % 180, columns=["first", "second"]).assign(won=OUTCOME)[100:].query("first != second")
    fits = []
    for spread in (lambda frame: dd.from_pandas(frame, npartitions=4), lambda frame: frame):
        rows, games = spread(table), spread(votes)
        rows, games = rows[rows["is_kept"]], games[games["first"] > 90]
        with dask.config.set(scheduler=client):
            classifier = PreferenceClassifier(tol=1e-5, **SMOOTH).fit(rows[list("abcd")], rows["kind"])
            ranker = ObjectRanker(tol=1e-5, **SMOOTH).fit(rows[list("abcd")], games[["first", "second"]], games["won"])
        fits.append((classifier, ranker))
    for spread, alone in zip(*fits, strict=True):
        assert_same_fit(spread, alone, table[list("abcd")])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (PreferenceClassifier(), np.zeros(N), "no preference"),
        (PreferenceClassifier(classes=NAMES[:3]), CLASSES, "In partition 2: .*'douglas fir', an unknown class"),
        (PreferenceClassifier(), np.arange(4) <= np.arange(N)[:, None] // 80, "1 label, and those of another 3"),
        (PreferenceClassifier(scorer=Trees(5)), CLASSES, "trees only rank rows"),
        (MultiLabelClassifier(), np.arange(N) // 80, "Only binary"),
        (MultiLabelClassifier(), np.ones((N, 2)), "one class only"),
        (PreferenceRegressor(), np.where(np.arange(N) == 85, np.nan, 1), "In partition 1: y contains NaN in row 5"),
        (ObjectRanker(), np.array([[0, 1], [2, N]]), "Row 240 is out of range"),
        (ObjectRanker(), np.array([[0, 1], [7, 7]]), "Pair 1 prefers row 7 to itself"),
    ],
)
def test_bad_input_is_named(in_process, model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(chunked(X), chunked(y))
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("model", "y", "reason"),
    [
        (PreferenceClassifier(solver="dual"), CLASSES, "only the newton solver"),
        (ObjectRanker(loss="softmax"), PAIRS, "would cut apart"),
        (ObjectRanker(mapping="domination"), PAIRS[OUTCOME == 1], "would cut apart"),
        (PreferenceMachine(), Preferences.from_pairs(PAIRS), "no partitions"),
    ],
)
def test_a_fit_that_a_cluster_cannot_run_gathers_the_rows_and_says_why(model, y, reason):
    with pytest.warns(UserWarning, match=f"gathered into memory.*{reason}") as caught:
        gathered = clone(model).fit(chunked(X), y)
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(gathered.coef_, model.fit(X, y).coef_)


def joined(is_member):
    return ["|".join(NAMES[row]) for row in is_member]


FEATURES = pl.DataFrame(X, schema=list("abcd"))
RARE = np.arange(N) == N - 7
# The first file has gaps and no "no" in has_ash, which by itself would be refused.
HAS_ASH = np.where((np.arange(N) < 80) & ~SETS[:, 0], np.nan, SETS[:, 0])
TABLES = {
    "classify --weight w": FEATURES.with_columns(label=np.where(RARE, "rare", CLASSES), w=1 + WEIGHT),
    "multilabel": FEATURES.with_columns(labels=np.where(RARE, "ash|rare", joined(SETS))),
    "multilabel --target has_*": FEATURES.with_columns(has_ash=HAS_ASH, has_beech=SETS[:, 1]),
    "layered": FEATURES.with_columns(primary=CLASSES, secondary=np.where(RARE, "rare", joined(LAYERS == 1))),
    "regress": FEATURES.with_columns(target=VALUES[:, 0]),
    "pairs --items items.csv": pl.DataFrame({"left": PAIRS[:, 0] + 1, "right": PAIRS[:, 1] + 1, "outcome": OUTCOME}),
    "pairs": pl.DataFrame({"chosen": [f"a {name}" for name in CLASSES], "rejected": NAMES[ORDER[:, 3]]}),
}


@pytest.fixture
def train(cli, client):
    def write_and_train(task, options="", **expected):
        FEATURES.write_csv("items.csv")
        for number, part in enumerate(TABLES[task].iter_slices(80)):
            part.write_parquet(f"part{number}.parquet")
        cli(f"train {task} part*.parquet {options} -o spread.plm --scheduler {client.scheduler.address}", **expected)

    return write_and_train


@pytest.mark.parametrize("task", TABLES)
def test_the_command_gives_the_model_of_one_machine(cli, train, task):
    options = "-C 1 --loss squared_hinge --tol 1e-5"
    train(task, options)
    cli(f"train {task} part*.parquet {options} -o alone.plm")
    spread, alone = load("spread.plm").estimator_, load("alone.plm").estimator_
    if "--items" in task:  # A cluster learns no own terms, beside which the features' part gets another scale.
        alone.set_params(id_column=None)
        factor = np.linalg.norm(spread.coef_) / np.linalg.norm(alone.coef_)
        alone.scorer_ = replace(alone.scorer_, coef=factor * alone.coef_)
    assert_same_fit(spread, alone, np.random.default_rng(0).normal(size=(50, alone.n_features_in_)))
    rows = "items.csv" if "--items" in task else "part2.parquet"
    assert cli(f"predict spread.plm {rows}").rows[0].keys() == cli(f"predict alone.plm {rows}").rows[0].keys()


@pytest.mark.parametrize("task", ["classify --weight w", "multilabel", "layered", "multilabel --target has_*"])
def test_labels_outside_the_sample_are_found(cli, train, task, monkeypatch):
    monkeypatch.setattr(_cluster, "_SAMPLE_ROWS", 3)
    train(task, "-C 1 --loss logistic")
    labels = set(cli("predict spread.plm part0.parquet --top 9").column("label", str))
    assert labels == ({"has_ash", "has_beech"} if "has_" in task else {*NAMES, "rare"})


def test_the_command_refuses_what_a_cluster_cannot_run(train):
    train("regress", "--model trees", fails="On a cluster, trees only rank rows")
    train("regress", "--solver dual", fails="only the newton solver")
    train("pairs", "--loss softmax", fails="would cut apart")
