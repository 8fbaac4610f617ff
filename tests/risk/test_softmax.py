import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

import preflearn
from preflearn import InstanceRanker, Objective, PreferenceClassifier, Preferences, Recommender
from preflearn.losses import Softmax
from preflearn.risk import TotalRisk, list_tangents

import naive


def test_classes_give_multinomial_logistic_regression(rng):
    X, weight = rng.normal(size=(200, 5)) + 3, rng.uniform(0.5, 2, 200)
    y = ((X - 3) @ rng.normal(size=(5, 4)) + rng.gumbel(size=(200, 4))).argmax(axis=1)
    ours = PreferenceClassifier(loss="softmax", C=0.5, tol=1e-12).fit(X, y, sample_weight=weight)
    theirs = LogisticRegression(C=0.5, tol=1e-10, solver="newton-cholesky").fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_ - theirs.intercept_.mean(), atol=1e-3)


@pytest.mark.parametrize("scale", [1, 1000])
def test_full_rankings_give_the_plackett_luce_likelihood(rng, scale):
    choix = pytest.importorskip("choix")
    worths, orderings = scale * rng.normal(size=7), np.array([rng.permutation(7) for _ in range(10)])
    found = Objective(Preferences.from_label_ranks(orderings.argsort() + 1), "softmax")(np.tile(worths, (10, 1)))
    assert found.value == pytest.approx(-choix.log_likelihood_rankings(orderings, worths))


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_costs_and_required_margins_follow_the_formula(rng, mapping):
    arcs, scores = naive.random_arcs(rng, 5, 40), rng.normal(size=5)
    expected = 0
    for graph in naive.graphs_of(arcs, mapping.replace("disagreement", "domination")):
        costs = np.array([arc.cost for arc in graph])
        shortfalls = [arc.margin - 1 - naive.lead(arc, scores) for arc in graph]
        expected += costs.max() * np.logaddexp(0, logsumexp(shortfalls, b=costs / costs.max()))
    assert Objective(naive.as_preferences(arcs, mapping), "softmax")(scores).value == pytest.approx(expected)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_a_weight_is_the_same_as_repeating_the_row(rng, mapping):
    y, scores, weight = rng.integers(4, size=20), rng.normal(size=20), rng.integers(4, size=20)
    weighted = Objective(Preferences.from_grades(y, sample_weight=weight).mapped(mapping), "softmax")
    repeated = Objective(Preferences.from_grades(y.repeat(weight)).mapped(mapping), "softmax")
    assert weighted(scores).value == pytest.approx(repeated(scores.repeat(weight)).value)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_the_arcs_lines_sum_to_the_tangent_plane_and_stay_below_when_scaled_down(rng, mapping):
    blocks = Preferences.from_grades(np.arange(9) % 3, sample_weight=rng.uniform(0.5, 2, 9)).mapped(mapping)._blocks
    risk, scores = TotalRisk(blocks, Softmax(), 9), rng.normal(size=9)
    [arcs], here = list_tangents(blocks, Softmax(), scores, 1.0), risk.evaluate(scores, 1.0)
    assert arcs.height.sum() == pytest.approx(here.exact)
    flows = np.bincount(arcs.loser, arcs.flow, 9) - np.bincount(arcs.winner, arcs.flow, 9)
    np.testing.assert_allclose(flows, here.gradient, atol=1e-12)
    for size in np.repeat([0.01, 0.3, 3], 50):
        step, kept = size * rng.normal(size=9), rng.random(len(arcs.flow)) ** size
        plane = kept @ (arcs.height - arcs.flow * (step[arcs.winner] - step[arcs.loser]))
        assert plane <= risk.evaluate(scores + step, 1.0).exact


def test_solvers_that_step_on_single_arcs_refuse_it(rng):
    X, y, groups = rng.normal(size=(20, 2)), np.arange(20) % 3, np.arange(20) // 5
    for solver in ("dual", "online"):
        with pytest.raises(ValueError, match=f'solver="{solver}".*softmax'):
            InstanceRanker(loss="softmax", solver=solver).fit(X, y, groups)
    with pytest.raises(ValueError, match=r"partial_fit.*softmax"):
        InstanceRanker(loss="softmax").partial_fit(X, y, groups)


def test_the_recommender_takes_it_as_the_logistic_loss(rng):
    users, items = rng.integers(10, size=(2, 40))
    models = [Recommender(loss=loss, random_state=0).fit(users, items) for loss in ("softmax", "logistic")]
    np.testing.assert_array_equal(models[0].item_factors_, models[1].item_factors_)


def test_a_model_with_it_is_saved(rng, tmp_path):
    model = PreferenceClassifier(loss=Softmax()).fit(rng.normal(size=(20, 2)), np.arange(20) % 3)
    preflearn.save(model, tmp_path / "model.plm")
    assert preflearn.load(tmp_path / "model.plm").loss == Softmax()
