from functools import reduce

import numpy as np
import pytest

from preflearn import Preferences
from preflearn.losses import Exponential, Hinge, Logistic, Loss, Sigmoid, Softmax, SquaredHinge, resolve_loss
from preflearn.risk import _listed
from preflearn.risk._loops import scratch, sort_keys
from preflearn.risk._total import TotalRisk

import naive

LOSSES = [Softmax(), Hinge(), Hinge(0.4), SquaredHinge(1.5), Logistic(), Exponential(), Sigmoid(2.0, 0.3)]


def graded_problem(seed, mapping, loss, size=70):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(0, 2 + seed, size), rng.integers(0, 2, size)
    blocks = Preferences.from_grades(y, groups).mapped(mapping)._blocks
    graphs = naive.graphs_of(naive.grade_arcs(y, groups), mapping)
    return TotalRisk(blocks, loss, size), graphs, rng.normal(size=size) + y / (1 + seed), rng


def listed_risk(graphs, loss, scores, mapping):
    if loss != Softmax():
        return naive.risk(graphs, loss, scores)
    if mapping == "disagreement":  # Softmax gathers the arcs of each winner.
        graphs = naive.graphs_of([arc for graph in graphs for arc in graph], "domination")
    return sum(np.log1p(sum(np.exp(-naive.lead(arc, scores)) for arc in graph)) for graph in graphs)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("seed", [0, 3])
def test_value_matches_listed_pairs_and_derivatives_match_differences(seed, loss, mapping):
    risk, graphs, scores, rng = graded_problem(seed, mapping, loss)
    here, step = risk.evaluate(scores, 0.5), 1e-6 * rng.normal(size=len(scores))
    assert here.exact == pytest.approx(listed_risk(graphs, loss, scores, mapping))
    above, below = risk.evaluate(scores + step, 0.5), risk.evaluate(scores - step, 0.5)
    assert (above.smoothed - below.smoothed) / 2 == pytest.approx(here.gradient @ step, rel=1e-5)
    if loss.convex:
        bent = sum(curvature.apply(step) for curvature in here.curvatures)
        np.testing.assert_allclose((above.gradient - below.gradient) / 2, bent, atol=1e-5 * np.abs(bent).max())


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", LOSSES[:-1], ids=repr)
def test_the_minorant_plane_stays_below_the_exact_risk(loss, mapping):
    risk, _, scores, rng = graded_problem(2, mapping, loss)
    here = risk.evaluate(scores, 0.7)
    for scale in np.repeat([0, 0.01, 0.1, 1], 10):
        step = scale * rng.normal(size=len(scores))
        assert here.minorant + here.gradient @ step <= risk.evaluate(scores + step, 0.7).exact + 1e-9


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", LOSSES[:-1], ids=repr)
def test_a_sketch_is_the_hessian_when_all_arcs_fit_and_on_average_otherwise(loss, mapping):
    risk, _, scores, rng = graded_problem(2, mapping, loss)
    curvatures = risk.evaluate(scores, 2.0).curvatures
    hessian = np.array([sum(part.apply(unit) for part in curvatures) for unit in np.eye(len(scores))])
    for n_rows, n_draws, error in ((10_000, 1, 1e-9), (200, 40, 0.15)):
        chains = [chain for _ in range(n_draws) for part in curvatures for chain in part.sketch(n_rows, rng)]
        factors = [reduce(lambda a, b: a @ b, chain) for chain in chains]
        sketched = sum((factor.T @ factor).toarray() for factor in factors) / n_draws
        assert np.linalg.norm(sketched - hessian) <= error * np.linalg.norm(hessian)


def test_arcs_listed_anew_in_chunks_give_the_same_risk(monkeypatch):
    whole, _, scores, rng = graded_problem(1, "disagreement", Sigmoid())
    monkeypatch.setattr(_listed, "_CHUNK_ARCS", 50)
    monkeypatch.setattr(_listed, "_KEPT_ARCS", 0)
    expected, found = whole.evaluate(scores, 1), graded_problem(1, "disagreement", Sigmoid())[0].evaluate(scores, 1)
    step = rng.normal(size=len(scores))
    assert found.exact == pytest.approx(expected.exact)
    np.testing.assert_allclose(found.gradient, expected.gradient)
    np.testing.assert_allclose(found.curvatures[0].apply(step), expected.curvatures[0].apply(step))


@pytest.mark.parametrize("size", [0, 1, 24, 25, 1000, 40_000])
def test_bucket_sort_agrees_with_numpy(rng, size):
    normal = rng.normal(size=size)
    for values in (normal, normal.round(), np.exp(40 * normal), np.zeros(size), 1e300 * normal, 1e15 + normal):
        keys, items = values.copy(), np.arange(size)
        spare_keys, spare = scratch(size)
        sort_keys(keys, items, size, spare_keys[2], spare[2:])
        np.testing.assert_array_equal(keys, np.sort(values))
        np.testing.assert_array_equal(items, np.argsort(values, kind="stable"))


def test_loops_give_the_same_results_uncompiled(monkeypatch):
    from preflearn._utils.compilation import CompiledLoop

    risk, _, scores, _ = graded_problem(2, "disagreement", Hinge())
    compiled = risk.evaluate(scores, 0.5)
    monkeypatch.setattr(CompiledLoop, "__call__", lambda self, *arguments: self.py_func(*arguments))
    np.testing.assert_allclose(risk.evaluate(scores, 0.5).gradient, compiled.gradient, atol=1e-12)


@pytest.mark.parametrize(
    ("value", "derivative", "message"),
    [
        (lambda m: np.exp(m), lambda m: np.exp(m), "non-increasing"),
        (lambda m: np.exp(-m), lambda m: -2 * np.exp(-m), "not the derivative"),
        (Sigmoid().value, Sigmoid().derivative, "convex = False"),
        (lambda m: 1.0, lambda m: 0.0, "one number per margin"),
    ],
)
def test_a_faulty_loss_is_refused(value, derivative, message):
    loss = type("Own", (Loss,), {"value": staticmethod(value), "derivative": staticmethod(derivative)})()
    with pytest.raises(ValueError, match=message):
        resolve_loss(loss)
