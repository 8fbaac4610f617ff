from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import preflearn
from preflearn import (
    Committee,
    InstanceRanker,
    LabelRanker,
    LayeredClassifier,
    MultiLabelClassifier,
    ObjectRanker,
    PreferenceClassifier,
    PreferenceRegressor,
    Trees,
)
from preflearn.metrics._answers import Answers
from preflearn.model_selection import calibrate

SCORERS = [{}, {"kernel": "rbf", "n_components": 30}, {"scorer": Trees(30, n_leaves=4)}]


def miscalibration(stated, true):
    """Rows of like stated chance must have that chance on average. Trees only approximate each row's own."""
    return np.abs(np.bincount((10 * stated.ravel()).astype(int), (stated - true).ravel())).sum() / stated.size


def pools(rng, n_rows=2000):
    X = rng.normal(size=(n_rows, 2))
    chances = expit(2 * X[:, 0] - 1.5)
    return X, rng.random(n_rows) < chances, np.arange(n_rows) // 20, chances


def classes(rng, n_rows=2000):
    X = rng.normal(size=(n_rows, 3))
    return X, (1.5 * X + rng.gumbel(size=X.shape)).argmax(axis=1), softmax(1.5 * X, axis=1)


@pytest.mark.parametrize("settings", SCORERS)
def test_chances_of_selection_are_the_true_ones_for_every_scorer(rng, settings, tmp_path):
    model = InstanceRanker(C=0.01, **settings) if "scorer" not in settings else InstanceRanker(**settings)
    model.fit(*pools(rng)[:3])
    assert not hasattr(model, "predict_proba")
    preflearn.save(calibrate(model, *pools(rng)[:3]), tmp_path / "m.plm")
    X, _, groups, true = pools(rng)
    assert miscalibration(preflearn.load(tmp_path / "m.plm").predict_proba(X, groups), true) < 0.025


@pytest.mark.parametrize("model", [InstanceRanker(), Committee(InstanceRanker(), chunk_size=10)])
def test_a_pools_chances_sum_to_its_places_and_keep_their_order(rng, model):
    X, y, groups, _ = pools(rng, 600)
    places = {pool: pool % 23 for pool in range(30)}
    chances = calibrate(model, X, y, groups).predict_proba(X, groups, k=places)
    assert np.bincount(groups, chances) == pytest.approx(np.minimum(np.arange(30) % 23, 20), abs=1e-6)
    assert np.array_equal(np.argsort(chances[40:60]), np.argsort(model.predict(X[40:60])))
    assert not hasattr(model.partial_fit(X, y, groups), "predict_proba")


def test_chances_of_pairs_are_the_true_ones_whichever_side_comes_first(rng):
    X, pairs = rng.normal(size=(200, 2)), rng.permuted(np.tile(np.arange(200), (20, 1)), axis=1).reshape(-1, 2)
    true = expit(0.7 * (X[pairs[:, 0], 0] - X[pairs[:, 1], 0]))
    winner_first = np.where((rng.random(len(pairs)) < true)[:, None], pairs, pairs[:, ::-1])
    model = calibrate(ObjectRanker(), X, winner_first)
    assert np.abs(model.predict_pair_proba(X, pairs) - true).mean() < 0.03
    assert model.predict_pair_proba(X, pairs) + model.predict_pair_proba(X, pairs[:, ::-1]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (make_pipeline(StandardScaler(), PreferenceClassifier()), lambda y: np.array(["a", "b", "c"])[y]),
        (PreferenceClassifier(scorer="trees"), lambda y: y),
        (LayeredClassifier(), lambda y: 2 * np.eye(3, dtype=int)[y]),
        (LabelRanker(), lambda y: 2 - np.eye(3)[y]),
    ],
)
def test_chances_of_one_label_are_the_true_ones(rng, model, form):
    X, y, _ = classes(rng)
    new, _, true = classes(rng)
    assert miscalibration(calibrate(model, X, form(y)).predict_proba(new), true) < 0.025


def test_chances_of_each_label_are_the_true_ones(rng):
    X = rng.normal(size=(2000, 3))
    Y = rng.random(X.shape) < expit(2 * X)
    assert (
        np.abs(calibrate(MultiLabelClassifier(), X, sparse.csr_array(Y)).predict_proba(X) - expit(2 * X)).mean() < 0.03
    )
    binary = calibrate(MultiLabelClassifier(), X, np.where(Y[:, 0], "yes", "no")).predict_proba(X)
    assert np.abs(binary[:, 1] - expit(2 * X[:, 0])).mean() < 0.03


def test_what_cannot_be_calibrated_is_refused(rng):
    X, y, groups, _ = pools(rng, 100)
    with pytest.raises(ValueError, match="no answer"):
        calibrate(PreferenceRegressor().fit(X, X[:, 0]), X, X[:, 0])
    model = InstanceRanker().fit(X, y, groups)
    with pytest.raises(ValueError, match="got none"):
        calibrate(model, X, y)
    with pytest.raises(ValueError, match="both right and wrong"):
        calibrate(model, X, 0 * y, groups)


def test_bins_are_scikit_learns_and_cuts_are_counted_right(rng):
    chances = rng.integers(1, 997, 500) / 997
    answers = Answers(chances, rng.random(500) < chances**2, True)
    found, stated = calibration_curve(answers.is_right, chances, n_bins=10)
    np.testing.assert_allclose(answers.bins()[:2], (stated, found))
    table = answers.acceptance()
    assert table.precisions == pytest.approx([answers.is_right[chances >= cut].mean() for cut in table.cuts])
    assert table.coverages == pytest.approx([np.mean(chances >= cut) for cut in table.cuts])
    assert Answers(np.array([0.9, 0.8]), np.array([True, True]), True).acceptance().at(0.9) == (np.inf, 0)


@pytest.mark.parametrize("task", ["classify", "layered", "ordinal"])
def test_accepted_answers_reach_their_precision_on_new_rows(cli, rng, task):
    for name in ("past.csv", "new.csv"):
        x = rng.normal(size=3000)
        y = np.digitize(x + 0.4 * rng.normal(size=3000), [-0.6, 0.6])
        pl.DataFrame({"x": x, "label": y, "secondary": ""}).write_csv(name)
    told = cli(f"train {task} past.csv -C 1 -o m.plm").err
    found = cli("predict m.plm new.csv --probabilities --accept 0.9")
    is_right = found.column("primary" if task == "layered" else "prediction", int) == y
    taken = np.array(found.column("accepted", str)) == "true"
    assert 0.88 < is_right[taken].mean() < 0.95
    assert int(told.split("--accept 0.9, ")[1].split("%")[0]) == pytest.approx(100 * taken.mean(), abs=5)
    assert np.mean(found.column("probability")) == pytest.approx(is_right.mean(), abs=0.03)
    assert cli("predict m.plm new.csv --top 2 --accept 0.9").column("accepted", str).count("true") == taken.sum()


def test_places_labels_and_items_get_chances_on_the_command_line(cli, rng):
    X, y, groups, _ = pools(rng, 400)
    rows = pl.DataFrame({"x": X[:, 0], "pool": groups, "selected": y, "tags": np.where(y, "a|b", "c")})
    rows.with_row_index("id").write_csv("rows.csv")
    cli("train select rows.csv --ignore tags -C 1 -o m.plm")
    assert sum(cli("predict m.plm rows.csv --places 3").column("probability")) == pytest.approx(60, abs=0.01)
    cli("predict m.plm rows.csv --accept 90", fails="between 0 and 1")
    cli("train multilabel rows.csv --target tags --columns x -C 1 -o m.plm")
    assert np.corrcoef(cli("predict m.plm rows.csv --probabilities").column("p_a"), X[:, 0])[0, 1] > 0.8
    cli("predict m.plm rows.csv --accept 0.9", fails="Add --top")
    pl.DataFrame({"winner": np.flatnonzero(y)[:50], "loser": np.flatnonzero(~y)[:50]}).write_csv("votes.csv")
    cli("train pairs votes.csv --items rows.csv --columns x -C 1 -o m.plm")
    assert np.median(cli("predict m.plm rows.csv --probabilities").column("probability")) == pytest.approx(
        0.5, abs=0.01
    )


def test_a_model_without_calibration_is_told_to_train_again(cli):
    Path("rows.txt").write_text("1 qid:1 1:1 2:1\n")
    old = Path(__file__).parents[1] / "models" / "v1" / "InstanceRanker.plm"
    cli("predict --probabilities --index-base 1", old, "rows.txt", fails="Train it again")


def test_two_texts_in_a_row_get_the_chance_that_the_first_wins(cli, rng):
    is_first = rng.random(200) < 0.5
    good, bad = (
        [f"this is a {word} answer, number {n}, to the question" for n in range(200)] for word in ("fine", "rude")
    )
    texts = {"a": np.where(is_first, good, bad), "b": np.where(is_first, bad, good)}
    pl.DataFrame(texts | {"winner": np.where(is_first, "a", "b")}).write_csv("votes.csv")
    cli("train pairs votes.csv --first a --second b --text a -C 1 -o m.plm")
    found = cli("predict m.plm votes.csv --probabilities --accept 0.9")
    assert found.column("probability") == pytest.approx(is_first * 1.0, abs=0.05)
    assert set(found.column("accepted", str)) == {"true"}
