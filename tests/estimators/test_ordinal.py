import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_predict

from preflearn import OrdinalRegressor
from preflearn.losses import Logistic

ORDER = ["low", "mid", "high"]
X = np.linspace(-3, 3, 60)[:, None]
STEPS = np.arange(60) // 20
WORDS = np.array(ORDER)[STEPS]


@pytest.mark.parametrize(
    ("order", "y"),
    [
        (ORDER, WORDS),
        (None, pd.Series(pd.Categorical(WORDS, ORDER, ordered=True))),
        (None, pl.Series(WORDS, dtype=pl.Enum(ORDER))),
    ],
)
def test_text_takes_its_order_from_the_user_and_its_columns_from_the_alphabet(order, y):
    model = OrdinalRegressor(order, C=100).fit(X, y)
    assert (model.order_.tolist(), model.classes_.tolist()) == (ORDER, ["high", "low", "mid"])
    assert (model.predict(X).tolist(), model.score(X, y)) == (WORDS.tolist(), 0)
    assert get_scorer("neg_log_loss")(model, X, WORDS) > -0.1


@pytest.mark.parametrize("y", [WORDS, pd.Categorical(WORDS, ORDER)])
def test_text_without_an_order_is_refused(y):
    with pytest.raises(ValueError, match="alphabet"):
        OrdinalRegressor().fit(X, y)


def test_grades_that_were_recoded_behind_our_back_are_refused():
    with pytest.raises(ValueError, match="cross_val_predict"):
        cross_val_predict(OrdinalRegressor(ORDER), X, WORDS, method="predict_proba")


def test_the_thresholds_are_the_real_cut_points():
    model = OrdinalRegressor(loss="logistic").fit(np.zeros((4, 1)), [0, 1, 1, 2])
    assert model.thresholds_ == pytest.approx([-1.0986, 1.0986], abs=1e-4)
    assert model.predict_proba([[0]])[0] == pytest.approx([0.25, 0.5, 0.25], abs=1e-4)


@pytest.mark.parametrize("solver", ["newton", "dual"])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("arcs", ["all", "adjacent"])
def test_thresholds_stay_ordered_and_probabilities_valid_with_rare_or_absent_grades(rng, arcs, loss, solver):
    y = np.where(X[:, 0] + 2 * rng.normal(size=60) > 0, 4, 1)
    y[30] = 2
    model = OrdinalRegressor(range(6), arcs=arcs, loss=loss, solver=solver).fit(X, y)
    probabilities = model.predict_proba(10 * X)
    assert (np.diff(model.thresholds_) >= 0).all()
    assert (probabilities.shape, probabilities.min() >= 0) == ((60, 6), True)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y, minlength=6) / 60, abs=0.03)


def test_thresholds_that_many_rows_press_together_do_not_slow_the_dual_solver(rng):
    rows = rng.normal(size=(3000, 3))
    y = np.where(rng.random(3000) < 0.02, 1, 2 * (rows[:, 0] + rng.normal(size=3000) > 0))
    model = OrdinalRegressor(arcs="adjacent", loss="squared_hinge", solver="dual", C=0.01, max_iter=8).fit(rows, y)
    assert model.thresholds_[0] == pytest.approx(model.thresholds_[1], abs=1e-3)


def test_several_targets_with_gaps_and_their_own_thresholds():
    Y = np.column_stack([STEPS, np.digitize(-X[:, 0], [-2.5, 2.5])]).astype(float)
    with_gaps = np.where(np.arange(120).reshape(60, 2) % 7 == 0, np.nan, Y)
    own = OrdinalRegressor(shared_thresholds=False, C=100).fit(X, with_gaps)
    assert (own.thresholds_.shape, own.score(X, Y) > -0.03) == ((2, 2), True)
    assert OrdinalRegressor().fit(X, with_gaps).thresholds_.shape == (2,)
    assert [part.shape for part in own.predict_proba(X)] == [(60, 3), (60, 3)]
    assert np.mean(own.predict_proba(X)[1].argmax(axis=1) == Y[:, 1]) > 0.95


def test_a_loss_object_gives_the_probabilities_of_its_name(rng):
    X = rng.normal(size=(30, 2))
    y = (X[:, 0] + rng.normal(size=30)).round().clip(-1, 1)
    by_name, by_object = (OrdinalRegressor(loss=loss, C=0.1).fit(X, y) for loss in ("logistic", Logistic()))
    np.testing.assert_array_equal(by_object.predict_proba(X), by_name.predict_proba(X))
