import pickle

import numpy as np
import pytest
from scipy import sparse

from preflearn import (
    InstanceRanker,
    MultiLabelClassifier,
    ObjectRanker,
    OrdinalRegressor,
    PreferenceClassifier,
    PreferenceMachine,
    Preferences,
    load,
    save,
)
from preflearn.datasets import make_queries
from preflearn.losses import NAMED_LOSSES, Hinge, resolve_loss
from preflearn.solvers import _online

import naive
from label_tasks import GOOD_SCORE, TASKS, utilities


def stream(model, X, y, groups, size):
    for start in range(0, len(y), size):
        model.partial_fit(*(part[start : start + size] for part in (X, y, groups)))
    return model


@pytest.mark.parametrize("mapping", ["disagreement", "dominated"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "logistic"])
def test_a_stationary_stream_approaches_the_batch_objective_in_constant_memory(loss, mapping):
    X, y, groups = make_queries(600, 6, 5, shares=(1, 1), noise=0.5)
    model = stream(InstanceRanker(loss=loss, mapping=mapping), X[:600], y[:600], groups[:600], 300)
    size = len(pickle.dumps(model))
    stream(model, X[600:], y[600:], groups[600:], 300)
    arcs = [naive.Arc(i, j, i // 6) for i in range(3600) for j in range(i // 6 * 6, i // 6 * 6 + 6) if y[i] > y[j]]
    objective = model.coef_ @ model.coef_ / 2 + naive.risk(
        naive.graphs_of(arcs, mapping), resolve_loss(loss), X @ model.coef_
    )
    assert objective < 1.05 * InstanceRanker(loss=loss, mapping=mapping).fit(X, y, groups).objective_
    assert len(pickle.dumps(model)) == size


@pytest.mark.parametrize("loss", [name for name in NAMED_LOSSES if name != "softmax"])  # That one is refused.
@pytest.mark.parametrize("task", TASKS)
def test_every_task_learns_from_a_stream_with_every_loss(task, loss):
    X, utility = utilities(1500)
    Y, model = TASKS[task](utility), task(loss=loss)
    for start in range(0, 1200, 200):
        model.partial_fit(X[start : start + 200], Y[start : start + 200])
    assert model.score(X[1200:], Y[1200:]) > GOOD_SCORE.get(task, 0.65)


@pytest.mark.parametrize("settings", [{}, {"kernel": "rbf"}, {"coding": "one_vs_one"}], ids=str)
@pytest.mark.parametrize("task", TASKS)
def test_a_stream_goes_on_from_a_batch_fit_and_across_a_save(task, settings, tmp_path):
    X, utility = utilities(300)
    Y = TASKS[task](utility)
    model = task(**settings).fit(X[:200], Y[:200])
    before = model._scores(X)
    model.partial_fit(X[200:205], Y[200:205])
    assert np.abs(model._scores(X) - before).mean() < 0.15 * before.std()
    save(model, tmp_path / "m.plm")
    loaded = load(tmp_path / "m.plm").partial_fit(sparse.csr_array(X[205:]), Y[205:])
    np.testing.assert_allclose(loaded._scores(X), model.partial_fit(X[205:], Y[205:])._scores(X), atol=1e-3)


def test_the_perceptron_steps_at_margin_zero_and_separates():
    assert ObjectRanker(loss="perceptron").partial_fit([[1], [0]], [(0, 1)]).coef_ > 0
    data = make_queries(20, 4, 3, shares=(1, 1), noise=0)
    assert InstanceRanker(loss="perceptron").fit(*data).score(*data) == 1


@pytest.mark.parametrize("budget", [100_000, 500])
def test_the_online_solver_comes_close_even_on_a_sample_of_the_arcs(monkeypatch, budget):
    monkeypatch.setattr(_online, "_FEWEST_ARCS", budget)
    X, y, groups = make_queries(3, 100, 5)
    model, graphs = (
        InstanceRanker(solver="online", C=0.01).fit(X, y, groups),
        naive.graphs_of(naive.grade_arcs(y, groups), "disagreement"),
    )
    objective = model.coef_ @ model.coef_ / 2 + 0.01 * naive.risk(graphs, Hinge(), X @ model.coef_)
    assert (model.duality_gap_, model.objective_) == (None, pytest.approx(objective, rel=0.06))
    assert objective < 1.01 * InstanceRanker(C=0.01).fit(X, y, groups).objective_


def test_a_refused_chunk_leaves_the_model_as_it_was():
    X = np.eye(3)
    for model, first, chunks in (
        (PreferenceClassifier(), [0, 1, 2], [(X, [0, 1, 7]), (X[:, :2], [0, 1, 2])]),
        (OrdinalRegressor(), [0, 1, 2], [(X, [0, 1, 7]), (X, np.eye(3))]),
        (MultiLabelClassifier(), np.eye(3), [(X, np.eye(3, 4))]),
    ):
        before = pickle.dumps(vars(model.partial_fit(X, first)))
        for chunk in chunks:
            with pytest.raises(ValueError, match=r"7|features|label"):
                model.partial_fit(*chunk)
            assert pickle.dumps(vars(model)) == before


def test_chunks_with_nothing_or_one_class_are_ordinary():
    model = InstanceRanker().partial_fit([[1], [2]], [0, 0], [1, 1])
    assert model.predict([[5]]) == 0
    assert model.partial_fit([[1], [2]], [0, 1], [2, 2]).predict([[5]]) > 0
    for model in (PreferenceClassifier(), OrdinalRegressor(), MultiLabelClassifier()):
        assert model.partial_fit([[1]], [4], classes=[3, 4]).partial_fit([[-1]], [3]).predict([[9], [-9]]).tolist() == [
            4,
            3,
        ]


def test_a_disjunction_costs_as_little_as_its_best_arc():
    either = Preferences.from_arcs([(0, 1), (0, 2), (1, 0)], disjunctions=list("aab"), cost=[2, 3, 10]).mapped(
        "identity"
    )
    assert [either.cost(scores) for scores in ([1, 2, 0], [0, 1, 2], [2, 1, 0])] == [0, 2, 10]
    assert either.margin([1, 2, -5]) == 1


@pytest.mark.parametrize("how", ["auto", "dual", "online", "partial_fit"])
def test_disjunctions_train(rng, how):
    # In each three rows, the first beats at least one of the others, and may well lose to the other.
    X = rng.normal(size=(600, 3))
    rows = np.arange(600).reshape(200, 3)
    rows = np.take_along_axis(rows, X[rows, 0].argsort()[:, [1, 0, 2]], axis=1)
    rows[::2] = rows[::2][:, [0, 2, 1]]
    either = Preferences.from_arcs([(a, b) for a, *others in rows for b in others], disjunctions=np.arange(400) // 2)
    preferences = either + Preferences.from_pairs(rows[1:9:2, :2])
    model = PreferenceMachine(solver="auto" if how == "partial_fit" else how)
    getattr(model, "partial_fit" if how == "partial_fit" else "fit")(X, preferences)
    assert (model.duality_gap_, preferences.cost(model.decision_function(X)) < 20) == (None, True)


def test_clicks_beat_what_was_skipped(rng):
    clicks, positions, groups = [0, 1, 0, 1, 0, 1], [3, 2, 1, 4, 5, 1], list("aaaaab")
    scores = np.zeros(6)
    assert Preferences.from_clicks(clicks, positions, groups, rule="skip_above").n_arcs == 3
    assert (
        Preferences.from_clicks(clicks, positions, groups, rule="skip_above", propensity=0).cost([9, 0, -1, 0, 9, 0])
        == 1
    )
    assert Preferences.from_clicks(clicks, positions, groups, rule="unclicked", propensity=1).cost(scores) == 3 * (
        2 + 4
    )
    assert Preferences.from_clicks(clicks, positions, groups, rule="skip_above", clip=1 / 3).cost(scores) == 2 + 2 * 3
    with pytest.raises(ValueError, match="two rows at position 1"):
        Preferences.from_clicks(clicks, positions)
