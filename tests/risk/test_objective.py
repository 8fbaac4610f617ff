import pickle

import numpy as np
import pytest

from preflearn import Objective, Preferences, Threshold
from preflearn.losses import Logistic, Sigmoid, resolve_loss
from preflearn.preferences import value_blocks

import naive
from naive import Huber, KinkedCurve

LOSSES = ["hinge", "squared_hinge", "logistic", "exponential", "sigmoid", "perceptron", Huber(), KinkedCurve()]


def loss_name(loss):
    return loss if isinstance(loss, str) else type(loss).__name__


def examples(rng):
    yield Preferences.from_grades(rng.integers(6, size=16), rng.integers(2, size=16), sample_weight=rng.random(16) * 2)
    yield Preferences.from_label_sets(rng.random((3, 5)) < 0.5)
    yield Preferences.from_ordinal(np.arange(9) % 4, sample_weight=rng.random(9))
    yield Preferences.from_layers([[2, 1, 0, 0], [0, 1, 1, 2]], arcs="all")
    yield naive.as_preferences(naive.random_arcs(rng, 3, 30, 2, 2), "identity", 2)


def point_for(preferences, rng):
    shape = (preferences.n_rows, preferences.n_labels) if preferences.n_labels > 1 else preferences.n_rows
    return rng.normal(size=shape), np.sort(rng.normal(size=preferences.n_thresholds))


def assert_consistent(objective, scores, thresholds, error=1e-5):
    def at(values):
        found = objective(values[: scores.size].reshape(scores.shape), values[scores.size :])
        assert found.gradient.shape == found.curvature.shape == scores.shape
        gradient = np.append(found.gradient, found.threshold_gradient)
        return found.value, gradient, np.append(found.curvature, found.threshold_curvature)

    values = np.append(scores, thresholds)
    _, gradient, curvature = at(values)
    assert gradient.any()
    for node, step in enumerate(1e-6 * np.eye(len(values))):
        above, below = at(values + step), at(values - step)
        assert (above[0] - below[0]) / 2e-6 == pytest.approx(gradient[node], rel=error, abs=error)
        assert (above[1] - below[1])[node] / 2e-6 == pytest.approx(curvature[node], rel=error, abs=error)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", [*LOSSES, "softmax"], ids=loss_name)
def test_value_gradient_and_curvature_agree_by_finite_differences(rng, loss, mapping):
    for preferences in examples(rng):
        error = 2e-3 if isinstance(loss, KinkedCurve) else 1e-5
        assert_consistent(Objective(preferences.mapped(mapping), loss), *point_for(preferences, rng), error)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", LOSSES, ids=loss_name)
def test_a_narrow_width_gives_the_risk_of_the_listed_arcs(rng, loss, mapping):
    for preferences in examples(rng):
        arcs, point = preferences.mapped(mapping).arcs(), point_for(preferences, rng)
        values = np.append(*point)
        losses = arcs.cost * resolve_loss(loss).value(values[arcs.winner] - values[arcs.loser] - arcs.margin + 1)
        expected = sum(losses[arcs.graph == graph].max() for graph in set(arcs.graph))
        assert Objective(preferences.mapped(mapping), loss, width=1e-7)(*point).value == pytest.approx(expected)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_arcs_are_those_of_the_naive_graphs(rng, mapping):
    y, groups = rng.integers(5, size=20), rng.integers(3, size=20)
    arcs = Preferences.from_grades(y, groups).mapped(mapping).arcs()
    ends = np.column_stack([arcs.winner, arcs.loser])
    found = {frozenset(map(tuple, ends[arcs.graph == graph])) for graph in range(arcs.graph.max() + 1)}
    graphs = naive.graphs_of(naive.grade_arcs(y, groups), mapping)
    assert found == {frozenset(arc[:2] for arc in graph) for graph in graphs}
    assert len(arcs) == sum(map(len, graphs))


def test_too_many_arcs_are_not_listed():
    with pytest.raises(ValueError, match="25,000,000 arcs"):
        Preferences.from_grades(np.arange(10_000) % 2).arcs()


@pytest.mark.parametrize("scale", [1e-3, 5, 60, 1e5])
def test_the_compiled_logistic_matches_listed_pairs_at_any_spread(rng, scale):
    preferences = Preferences.from_grades(rng.integers(4, size=300), rng.integers(3, size=300))
    scores, arcs = 1e3 + scale * rng.normal(size=300), preferences.arcs()
    margin, found = scores[arcs.winner] - scores[arcs.loser], Objective(preferences)(scores)
    slope, curvature = Logistic().derivative(margin), Logistic().second_derivative(margin)
    assert found.value == pytest.approx(Logistic().value(margin).sum(), rel=1e-12)
    gradient = np.bincount(arcs.winner, slope, 300) - np.bincount(arcs.loser, slope, 300)
    np.testing.assert_allclose(found.gradient, gradient, atol=1e-10)
    diagonal = np.bincount(arcs.winner, curvature, 300) + np.bincount(arcs.loser, curvature, 300)
    np.testing.assert_allclose(found.curvature, diagonal, atol=1e-10)


@pytest.mark.parametrize("loss", ["hinge", "logistic", Sigmoid(2.0)], ids=loss_name)
def test_a_disjunction_costs_its_best_arc(rng, loss):
    arcs = [(0, 1), (0, 2), (3, Threshold()), (2, 3), (1, 3)]
    either = Preferences.from_arcs(arcs, disjunctions=[0, 0, 0, 1, 1], cost=[1, 2, 3, 1, 0.5])
    scores, thresholds = point_for(either, rng)
    assert_consistent(Objective(either + Preferences.from_grades([0, 1, 2, 2]), loss), scores, thresholds)
    listed, values = either.arcs(), np.append(scores, thresholds)
    losses = listed.cost * resolve_loss(loss).value(values[listed.winner] - values[listed.loser])
    assert listed.is_disjunction.all()
    expected = losses[:3].min() + losses[3:].min()
    assert Objective(either, loss, width=1e-8)(scores, thresholds).value == pytest.approx(expected, abs=1e-6)


def test_fixed_thresholds_need_none_passed():
    objective = Objective(Preferences(value_blocks(np.array([[1.0], [3.0]]), 0.0, np.ones(2)), 2), "squared_hinge")
    found = objective([2.0, 1.0])
    assert (found.value, found.gradient.tolist(), found.threshold_gradient.shape) == (5, [2, -4], (0,))
    assert objective.best_thresholds([2.0, 1.0]).shape == (0,)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_no_ordered_thresholds_beat_the_best(rng, loss, mapping):
    y = rng.choice([0, 1, 3, 4], size=(60, 2))
    preferences = Preferences.from_ordinal(y, order=range(5), arcs="adjacent", shared_thresholds=False)
    objective, scores = Objective(preferences.mapped(mapping), loss), 7 + y + rng.normal(size=y.shape)
    best = objective.best_thresholds(scores, tol=1e-10).reshape(2, 4)
    assert (np.diff(best) >= 0).all()
    others = np.sort(best + 0.05 * rng.normal(size=(30, 2, 4)))
    assert objective(scores, best).value <= min(objective(scores, other).value for other in others)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: Objective([1, 0]), "from_grades"),
        (lambda p: Objective(p, "hing"), "hinge"),
        (lambda p: Objective(p, width=0), "width"),
        (lambda p: Objective(p)([0, 1, 2]), "1 threshold,"),
        (lambda p: Objective(p)([0, 1], [0]), "2 rows"),
        (lambda p: Objective(p)([0, 1, np.nan], [0]), "scores"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Preferences.from_ordinal([0, 1, 1]))


def test_an_overflow_is_an_error_and_no_preference_costs_nothing():
    with pytest.raises(FloatingPointError, match="overflowed"):
        Objective(Preferences.from_grades([1, 0]), "exponential")([0, 1000])
    assert Objective(Preferences.from_grades([1, 1]))([0, 5]).value == 0


def boosted_scores(interface, objective, X, **weights):
    n_labels = objective.preferences.n_labels
    if interface.startswith("lightgbm"):
        lightgbm, labels = pytest.importorskip("lightgbm"), np.zeros(len(X))
        settings = {
            "objective": objective.for_lightgbm(),
            "num_class": n_labels,
            "metric": "None",
            "verbose": -1,
            "n_jobs": 1,
        }
        if interface == "lightgbm":
            return lightgbm.train(
                settings, lightgbm.Dataset(X, labels, weight=weights.get("sample_weight")), 30
            ).predict(X)
        model = lightgbm.LGBMRegressor(n_estimators=30, **settings).fit(X, labels, **weights)
        return pickle.loads(pickle.dumps(model)).booster_.predict(X)
    xgboost, labels = pytest.importorskip("xgboost"), np.zeros((len(X), n_labels))
    if interface == "xgboost":
        data = xgboost.DMatrix(X, labels, weight=weights.get("sample_weight"))
        return xgboost.train({"nthread": 1}, data, 30, obj=objective.for_xgboost()).predict(data)
    model = xgboost.XGBRegressor(n_estimators=30, n_jobs=1, objective=objective.for_xgboost())
    return model.fit(X, labels, **weights).predict(X)


INTERFACES = ["lightgbm", "lightgbm's estimator", "xgboost", "xgboost's estimator"]


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize(("loss", "mapping"), [("logistic", "disagreement"), ("hinge", "domination")])
def test_boosters_learn_lists_labels_and_grades(rng, interface, loss, mapping):
    X = rng.normal(size=(300, 3))
    grades = np.digitize(np.abs(X[:, 0]), [0.4, 1.0])
    for preferences in (
        Preferences.from_grades(grades, np.arange(300) // 10),
        Preferences.from_label_sets(np.eye(3)[grades]),
        Preferences.from_ordinal(grades),
    ):
        objective = Objective(preferences.mapped(mapping), loss)
        scores = boosted_scores(interface, objective, X)
        assert preferences.cost(scores, objective.best_thresholds(scores)) < 0.03 * preferences.n_arcs


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_boosters_own_weights_are_refused(rng, interface):
    objective = Objective(Preferences.from_grades(np.arange(100) % 2))
    with pytest.raises(ValueError, match="Give them to the Preferences"):
        boosted_scores(interface, objective, rng.normal(size=(100, 2)), sample_weight=rng.random(100))
