import numpy as np
import pytest

from preflearn import Objective, PreferenceMachine, Preferences
from preflearn.datasets import make_queries
from preflearn.losses import Hinge
from preflearn.metrics import ndcg
from preflearn.preferences import _gain_costs, blocks_of

import naive


def costed_arcs(y, groups, scores=None):
    gain, arcs = 2.0**y - 1, []
    for group in set(groups):
        rows = np.flatnonzero(groups == group)
        ideal = sum(one / np.log2(place + 2) for place, one in enumerate(sorted(gain[rows], reverse=True)))
        place = {
            row: place for place, row in enumerate(sorted(rows, key=lambda row: 0 if scores is None else -scores[row]))
        }
        for i, j in ((i, j) for i in rows for j in rows if y[i] > y[j]):
            cost = (gain[i] - gain[j]) / ideal
            if scores is not None:
                cost *= abs(1 / np.log2(place[i] + 2) - 1 / np.log2(place[j] + 2)) * (min(place[i], place[j]) < 30)
            if cost:
                arcs.append(naive.Arc(i, j, group, cost))
    return arcs


def graded_lists(rng, n_grades, size=90):
    return rng.integers(n_grades, size=size) * 4 / n_grades, rng.integers(2, size=size), rng.normal(size=size)


def assert_same(found, expected):
    assert found.value == pytest.approx(expected.value)
    np.testing.assert_allclose(found.gradient, expected.gradient, atol=1e-9)
    np.testing.assert_allclose(found.curvature, expected.curvature, atol=1e-9)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("n_grades", [4, 1000])
@pytest.mark.parametrize("costs", ["gain", "ndcg"])
def test_costs_match_listed_arcs(rng, costs, n_grades, mapping):
    y, groups, scores = graded_lists(rng, n_grades)
    arcs = costed_arcs(y, groups, scores if costs == "ndcg" else None)
    preferences, graphs = (
        Preferences.from_grades(y, groups, costs=costs).mapped(mapping),
        naive.graphs_of(arcs, mapping),
    )
    assert preferences.cost(scores) == pytest.approx(naive.true_cost(graphs, scores))
    listed = preferences.arcs(scores=scores)
    found = dict(zip(zip(listed.winner, listed.loser, strict=True), listed.cost, strict=True))
    assert found == pytest.approx({arc[:2]: arc.cost for arc in arcs})
    assert Objective(preferences, "hinge", width=1e-8)(scores).value == pytest.approx(
        naive.risk(graphs, Hinge(), scores)
    )
    for loss in ["logistic", "hinge", "softmax"] if mapping == "disagreement" else ["softmax"]:
        assert_same(Objective(preferences, loss)(scores), Objective(naive.as_preferences(arcs, mapping), loss)(scores))


@pytest.mark.parametrize("n_grades", [4, 1000])
@pytest.mark.parametrize("costs", ["gain", "ndcg"])
@pytest.mark.parametrize("spread", [0, 1, 1000])
def test_weights_multiply_the_costs(rng, costs, n_grades, spread):
    y, groups, scores = graded_lists(rng, n_grades)
    weight, scores = rng.uniform(0.5, 2, len(y)), spread * scores
    arcs = costed_arcs(y, groups, scores if costs == "ndcg" else None)
    arcs = [
        arc._replace(cost=arc.cost * weight[arc.winner] * weight[arc.loser] * (1 + arc.supervision)) for arc in arcs
    ]
    preferences = Preferences.from_grades(y, groups, sample_weight=weight, group_weight=1 + groups, costs=costs)
    assert_same(Objective(preferences)(scores), Objective(naive.as_preferences(arcs, "disagreement"))(scores))


def test_kinds_of_costs_add_up(rng):
    y, groups, scores = graded_lists(rng, 1000)
    parts = [Preferences.from_grades(y, groups, costs=costs) for costs in ("gain", "unit", "ndcg")]
    parts += [parts[0].mapped("domination"), Preferences.from_ordinal(y > 2)]
    expected = sum(Objective(part)(scores, [0.3] * part.n_thresholds).value for part in parts)
    assert Objective(sum(parts[1:], parts[0]))(scores, [0.3]).value == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["newton", "dual"])
@pytest.mark.parametrize("n_grades", [4, 1000])
def test_a_fit_with_gain_costs_reaches_the_optimum(rng, n_grades, solver):
    y, groups, _ = graded_lists(rng, n_grades, 50)
    X = rng.normal(size=(50, 3)) + y[:, None] / 3
    best, _ = naive.optimum(X, naive.graphs_of(costed_arcs(y, groups), "disagreement"), "hinge", 1.0)
    naive.assert_certified(
        PreferenceMachine(solver=solver).fit(X, Preferences.from_grades(y, groups, costs="gain")), best
    )


def test_many_or_huge_grades_list_no_pairs():
    preferences = Preferences.from_grades(np.linspace(0, 50, 20_000), costs="gain")
    blocks = blocks_of(preferences, 20_000)
    assert blocks.sizes(blocks.winners).sum() + blocks.sizes(blocks.losers).sum() < 40 * 20_000
    with pytest.raises(ValueError, match="Round the grades"):
        blocks_of(preferences.mapped("domination"), 20_000)
    costs = Preferences.from_grades([2000, 1999, 0], costs="gain").arcs().cost
    np.testing.assert_allclose(costs, np.array([0.5, 1, 0.5]) / (1 + 0.5 / np.log2(3)))


def test_ndcg_costs_grow_the_trees_of_lightgbms_lambdarank():
    lightgbm = pytest.importorskip("lightgbm")
    X, y, groups = make_queries(40, _gain_costs.TRUNCATION, 5)
    objective, settings = Objective(Preferences.from_grades(y, groups, costs="ndcg")), {"verbose": -1, "num_leaves": 4}

    def undamped(scores, data):
        return objective(scores).gradient, objective(scores).curvature

    ours, theirs = (
        lightgbm.train(settings | own, lightgbm.Dataset(X, y, group=np.bincount(groups)), 3).predict(X)
        for own in ({"objective": undamped}, {"objective": "lambdarank", "lambdarank_norm": False})
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "logistic", "softmax"])
def test_a_linear_model_follows_positions_and_reports_no_gap(loss):
    """One feature orders the top of each list, and the other only its many poor rows."""
    rng = np.random.default_rng(0)
    y = np.tile([6, 5] + [1, 0] * 20, 20)
    groups, side = np.arange(len(y)) // 42, np.where(y > 1, -2.0, y - 0.5)
    X = np.column_stack([y > 1, side]) + 0.5 * rng.normal(size=(len(y), 2))
    unit = PreferenceMachine().fit(X, Preferences.from_grades(y, groups))
    model = PreferenceMachine(loss=loss).fit(X, Preferences.from_grades(y, groups, costs="ndcg"))
    assert model.duality_gap_ is None
    assert ndcg(y, X @ model.coef_, groups=groups, k=5) > 0.2 + ndcg(y, X @ unit.coef_, groups=groups, k=5)


def test_what_cannot_work_is_refused_by_name():
    following = Preferences.from_grades([2, 1, 0], costs="ndcg")
    with pytest.raises(ValueError, match=r'costs="ndcg".*partial_fit'):
        PreferenceMachine().partial_fit(np.eye(3), following)
    with pytest.raises(ValueError, match="Pass scores="):
        following.arcs()
    with pytest.raises(ValueError, match="grades from 0 up"):
        Preferences.from_grades([1, -1], costs="gain")
