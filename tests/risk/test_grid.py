"""Smooth losses on large blocks go through a grid, and must agree with their listed arcs."""

import numpy as np
import pytest

from preflearn import InstanceRanker, Objective, Preferences
from preflearn.losses import Hinge, Logistic, Perceptron, Sigmoid
from preflearn.risk import _gridded, _total
from preflearn.risk._gridded import GriddedRisk
from preflearn.risk._smoothing import Smoothing

from naive import Huber, KinkedCurve

SIZE = 700
SCORES = {
    "equal": lambda normal: np.zeros(SIZE),
    "close": lambda normal: 1e6 + 1e-9 * normal,
    "usual": lambda normal: 2 * normal,
    "tied": lambda normal: normal.round(),
    "wide": lambda normal: 1e4 * normal,
    "outliers": lambda normal: np.sinh(6 * normal),
}


def one_block(rng):
    is_winner, weight = np.arange(SIZE) % 3 == 0, rng.uniform(0.5, 2, SIZE)
    blocks = Preferences.from_grades(is_winner, sample_weight=weight)._blocks
    return blocks, np.outer(weight * is_winner, weight * ~is_winner)


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("loss", [Logistic(), Sigmoid(3.0, 0.5), Huber()], ids=lambda loss: type(loss).__name__)
def test_the_grid_matches_listed_arcs_however_the_scores_spread(rng, loss, scores, monkeypatch):
    monkeypatch.setattr(_gridded, "_LISTED_ARCS", 2000)
    (blocks, cost), values, smoothing = one_block(rng), SCORES[scores](rng.normal(size=SIZE)), Smoothing(loss, True)
    found, margin = GriddedRisk(blocks, smoothing).evaluate(values, 4.0), np.subtract.outer(values, values)
    exact, slopes = np.sum(cost * loss.value(margin)), cost * loss.derivative(margin)
    assert found.smoothed == pytest.approx(exact, rel=1e-9)
    assert found.minorant * (1 - 1e-14) <= exact <= found.exact * (1 + 1e-14)
    np.testing.assert_allclose(found.gradient, slopes.sum(axis=1) - slopes.sum(axis=0), atol=1e-7 * SIZE)
    weights = cost * smoothing.curvature(margin)
    laplacian, direction = np.diag((weights + weights.T).sum(axis=0)) - weights - weights.T, rng.normal(size=SIZE)
    np.testing.assert_allclose(found.hessian_diagonal(), laplacian.diagonal(), atol=1e-6 * SIZE)
    np.testing.assert_allclose(found.curvatures[0].apply(direction), laplacian @ direction, atol=1e-6 * SIZE)


@pytest.mark.parametrize("loss", [Logistic(), Huber()], ids=lambda loss: type(loss).__name__)
def test_the_minorant_of_a_very_coarse_grid_is_still_below_the_risk(rng, loss, monkeypatch):
    monkeypatch.setattr(_gridded, "_TOLERANCE", 1.0)
    monkeypatch.setattr(_gridded, "_CELL_COUNTS", (24,))
    (blocks, cost), values = one_block(rng), 2 * rng.normal(size=SIZE)
    found = GriddedRisk(blocks, Smoothing(loss)).evaluate(values, 4.0)
    assert found.exact > found.smoothed * (1 + 1e-5)
    for size in (0, 1e-4, 1e-2, 1, 100):
        step = size * rng.normal(size=SIZE)
        moved = np.sum(cost * loss.value(np.subtract.outer(values + step, values + step)))
        assert found.minorant + found.gradient @ step <= moved


@pytest.mark.parametrize(("noise", "C", "unit"), [(1.0, 1e-3, 1.0), (1.0, 1.0, 1e6), (0.0, 1e4, 1.0)])
def test_fits_agree_with_listed_arcs_and_prove_their_gap(rng, noise, C, unit, monkeypatch):
    X = rng.normal(size=(SIZE, 4))
    y = X[:, 0] + noise * rng.normal(size=SIZE) > 0
    X[:, 0] += 0.2 * y
    ranker = InstanceRanker(loss="logistic", C=C, tol=1e-7, single_group=True)
    listed = ranker.fit(unit * X, y).objective_
    monkeypatch.setattr(_total, "_LOGISTIC_GRID_COST", (0, 0))
    ranker.fit(unit * X, y)
    assert ranker.objective_ * (1 - ranker.duality_gap_) <= listed * (1 + 1e-13)
    assert ranker.objective_ == pytest.approx(listed, rel=2e-7)


def test_billions_of_arcs_are_never_listed():
    y = np.arange(200_000) % 2
    assert Objective(Preferences.from_grades(y))(y).value == pytest.approx(1e10 * np.log1p(np.exp(-1)))


def test_kinks_are_found_and_a_long_wait_is_announced(monkeypatch):
    assert all(Smoothing(loss).has_kinks for loss in (KinkedCurve(), Hinge(300), Perceptron()))
    assert not Smoothing(Huber()).has_kinks
    monkeypatch.setattr(_total, "_SLOW_ARCS", 1000)
    with pytest.warns(UserWarning, match="KinkedCurve has a kink.*40,000 arcs"):
        Objective(Preferences.from_grades(np.arange(400) % 2), KinkedCurve())(np.zeros(400))
