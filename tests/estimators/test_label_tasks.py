import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from preflearn import (
    LabelRanker,
    LayeredClassifier,
    MultiLabelClassifier,
    PreferenceClassifier,
    PreferenceRegressor,
    Preferences,
    explain,
    load,
    save,
)
from preflearn.model_selection import tune
from preflearn.text import TextVectorizer

import naive
from label_tasks import GOOD_SCORE, TASKS, layers, utilities

SOLVERS = ["newton", "dual"]


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", [*naive.CONVEX_LOSSES, "sigmoid"])
@pytest.mark.parametrize("task", TASKS)
def test_every_task_learns_with_every_loss_and_mapping(task, loss, mapping):
    X, utility = utilities(60)
    model = task(loss=loss, mapping=mapping, C=3).fit(X, TASKS[task](utility))
    assert model.score(X, TASKS[task](utility)) > GOOD_SCORE.get(task, 0.7)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("task", TASKS)
def test_every_task_takes_kernels_sparse_rows_and_weights(task, kernel, rng):
    (X, utility), counts = utilities(40), rng.integers(0, 3, 40)
    Y, model = TASKS[task](utility), task(kernel=kernel, gamma=0.3, tol=1e-5)
    expected = model.fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0)).objective_
    for solver in SOLVERS:
        model.set_params(solver=solver).fit(sparse.csr_array(X), Y, sample_weight=counts)
        assert model.objective_ == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize("task", TASKS)
def test_every_task_is_tuned_and_saved(task, tmp_path):
    (X, utility), (new, truth) = utilities(120), utilities(100, seed=1)
    model = tune(task(), X, TASKS[task](utility))
    save(model, tmp_path / "model.plm")
    np.testing.assert_array_equal(load(tmp_path / "model.plm").predict(new), model.predict(new))
    assert model.score(new, TASKS[task](truth)) > GOOD_SCORE.get(task, 0.8)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_identity_mapping_is_crammer_and_singer(solver):
    X, y = load_iris(return_X_y=True)
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-8, max_iter=10**6, random_state=0)
    model = PreferenceClassifier(mapping="identity", fit_intercept=False, solver=solver, tol=1e-7).fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.fit(X, y).coef_, atol=3e-3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_label_is_an_svm_and_regression_is_svr(kernel, solver):
    X, utility = utilities(80, noise=1)
    y, settings = 50 + utility[:, 0], {"kernel": kernel, "gamma": 0.3, "C": 2, "tol": 1e-8}
    binary = MultiLabelClassifier(solver=solver, **settings).fit(X, y[:, None] > 50.5)
    expected = SVC(**settings).fit(X, y > 50.5).decision_function(X)
    np.testing.assert_allclose(binary.decision_function(X)[:, 0], expected, atol=3e-3)
    regression = PreferenceRegressor(solver=solver, epsilon=0.3, **settings).fit(X, y)
    np.testing.assert_allclose(regression.predict(X), SVR(epsilon=0.3, **settings).fit(X, y).predict(X), atol=3e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_without_an_intercept_the_scores_pass_through_the_origin(solver):
    X, utility = utilities(80, noise=1)
    y, settings = 1 + utility[:, 0], {"fit_intercept": False, "tol": 1e-8}
    for model, peer, target in (
        (MultiLabelClassifier(), LinearSVC(loss="hinge"), y > 0),
        (PreferenceRegressor(epsilon=0.1), LinearSVR(epsilon=0.1), y),
    ):
        model.set_params(solver=solver, **settings).fit(X, target)
        peer.set_params(max_iter=10**6, random_state=0, **settings).fit(X, target)
        np.testing.assert_allclose(model.coef_, peer.coef_.ravel(), atol=2e-3)
        assert model.intercept_ == 0


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("coding", ["one_vs_one", "random", [[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1]]])
def test_coding_matrices_reach_the_optimum_of_cvxpy(coding, solver):
    X, utility = utilities(15, noise=1)
    cells = [(i, a, b) for i in range(15) for a in range(4) for b in range(4) if utility[i, a] > utility[i, b]]
    graphs = [[naive.Arc((i, a), (i, b))] for i, a, b in cells]
    model = LabelRanker(coding=coding, solver=solver, tol=1e-6).fit(X, TASKS[LabelRanker](utility))
    best, weights = naive.optimum(X, graphs, "hinge", 1, 4, intercepts=True, coding=model.coding_)
    naive.assert_certified(model, best)
    np.testing.assert_allclose(model.coef_, weights, atol=3e-2)
    assert len(np.unique(model.coding_, axis=0)) == 4


def test_label_sets_partial_orders_and_preferences_are_the_same_supervision():
    X, utility = utilities(40)
    has = utility > 0
    forms = (2 - has, has, sparse.csr_array(has), has[:, :, None] > has[:, None, :], Preferences.from_label_sets(has))
    models = [LabelRanker(tol=1e-8).fit(X, Y) for Y in forms]
    assert [model.objective_ for model in models] == pytest.approx([models[0].objective_] * 5)
    assert all(models[0].score(X, Y) > 0.7 for Y in forms)


def test_a_label_that_training_never_ranks_or_sees_is_ordinary():
    X, utility = utilities(40)
    ranks = TASKS[LabelRanker](utility) * np.array([1, 1, 1, np.nan])
    assert LabelRanker().fit(X, ranks).score(X, ranks) > 0.9
    for loss in ("hinge", "logistic"):
        assert not MultiLabelClassifier(loss=loss).fit(X, utility > [0, 0, 0, 99]).predict(X)[:, 3].any()
        model = PreferenceClassifier(loss=loss, classes=[9, 0, 1, 2, 3]).fit(X, utility.argmax(axis=1))
        assert (model.decision_function(X).shape, 9 in model.predict(X)) == ((40, 5), False)


def test_several_targets_are_regressed_as_if_one_by_one():
    X, utility = utilities(50)
    apart = [PreferenceRegressor(epsilon=0.1, tol=1e-8).fit(X, column).predict(X) for column in utility.T]
    np.testing.assert_allclose(
        PreferenceRegressor(epsilon=0.1, tol=1e-8).fit(X, utility).predict(X).T, apart, atol=2e-3
    )


def test_q_labels():
    X, utility = utilities(100)
    best_two = (-utility).argsort()[:, :2]
    model = PreferenceClassifier(C=10).fit(X, best_two)
    assert (model.predict(X).shape, model.score(X, best_two) > 0.95) == ((100, 2), True)
    np.testing.assert_array_equal(model.predict_top(X, 3)[:, :2], model.predict(X))
    table = (best_two[:, :, None] == np.arange(4)).any(axis=1)
    np.testing.assert_array_equal(PreferenceClassifier(C=10).fit(X, table).coef_, model.coef_)
    with pytest.raises(ValueError, match="MultiLabelClassifier"):
        model.fit(X, utility > 0)


def test_costs_follow_the_declared_order_of_classes():
    X, y = np.zeros((10, 1)), ["well"] * 7 + ["ill"] * 3
    assert PreferenceClassifier().fit(X, y).predict(X[:1]) == "well"
    assert PreferenceClassifier(costs=[[0, 5], [1, 0]]).fit(X, y).predict(X[:1]) == "ill"
    assert PreferenceClassifier(costs=[[0, 1], [5, 0]], classes=["well", "ill"]).fit(X, y).predict(X[:1]) == "ill"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scheme", ["one_threshold", "ordinal"])
def test_the_decision_threshold_comes_from_held_out_rows_and_the_weights_from_all(scheme, solver):
    X, utility = utilities(300, noise=0.7)
    model = LayeredClassifier(scheme=scheme, solver=solver, tol=1e-5).fit(X, layers(utility))
    plain = LayeredClassifier(scheme=scheme, validation_fraction=0, tol=1e-8).fit(X, layers(utility))
    naive.assert_certified(model, plain.objective_)
    assert plain.decision_threshold_ == plain.thresholds_[0]
    assert model.decision_threshold_ != model.thresholds_[0]
    assert ((model.predict(X) == 2).sum(axis=1) == 1).all()


def test_the_words_behind_a_score():
    texts = ["stars and galaxies", "galaxies collide", "cells divide", "genes in cells"]
    model = make_pipeline(TextVectorizer(), PreferenceClassifier()).fit(texts, ["sky", "sky", "life", "life"])
    (reasons,) = explain(model, ["galaxies, galaxies and cells"], k=5)
    assert [(word, term > 0) for word, term in reasons] == [("galaxi", True), ("cell", False)]
    scores = model[-1]._scores(model[0].transform(["galaxies, galaxies and cells"]))
    assert sum(term for _, term in reasons) + model[-1].intercept_[1] == pytest.approx(scores[0, 1])
    model.set_params(preferenceclassifier__kernel="rbf").fit(texts, [0, 0, 1, 1])
    assert {word for word, _ in explain(model, texts)[1]} <= {"galaxi", "collid"}


def test_the_joint_feature_example():
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "joint_features.py"))
    assert names["joint"].objective_ == pytest.approx(names["coded"].objective_)


@pytest.mark.parametrize("as_table", [np.asarray, sparse.csr_array])
def test_an_unknown_label_gives_no_arc(rng, as_table):
    rows, Y = rng.normal(size=(40, 3)), 1.0 * (rng.random((40, 3)) < 0.4)
    Y[rng.random(Y.shape) < 0.3] = np.nan
    model = MultiLabelClassifier(loss="logistic", tol=1e-9).fit(rows, as_table(Y))
    for label, is_known in enumerate(~np.isnan(Y.T)):
        alone = MultiLabelClassifier(loss="logistic", tol=1e-9).fit(rows[is_known], Y[is_known, label])
        np.testing.assert_allclose(model.coef_[label], alone.coef_, atol=1e-3)
    assert model.score(rows, as_table(np.where(np.isnan(Y), Y, model.predict(rows)))) == 1
