import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import parallel_config
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from preflearn import InstanceRanker, LabelRanker, OrdinalRegressor
from preflearn._utils.threads import team, thread_count
from preflearn.datasets import make_queries
from preflearn.solvers import _features


@pytest.fixture(autouse=True)
def _threads_on_small_data(monkeypatch):
    monkeypatch.setattr(_features, "_CHUNK_VALUES", 256)


def cases():
    X, y, groups = make_queries(12, 20, 5)
    mixed = np.random.default_rng(0).permutation(len(y))
    ranks = np.argsort(np.argsort(X[:, :3] + X[::-1, :3], axis=1), axis=1) + 1
    yield InstanceRanker(), (X, y, groups)
    yield InstanceRanker(loss="logistic"), (sparse.csr_array(X[mixed]), y[mixed], groups[mixed])
    yield InstanceRanker(mapping="dominated", loss="squared_hinge"), (X, np.round(X[:, 0]), groups)
    yield InstanceRanker(single_group=True, C=0.01), (X, y)
    yield OrdinalRegressor(), (X, y)
    yield LabelRanker(mapping="domination"), (X, ranks)


@pytest.mark.parametrize(("model", "arguments"), list(cases()))
def test_threads_reach_the_same_optimum(model, arguments):
    alone = model.set_params(solver="newton", tol=1e-7).fit(*arguments).objective_
    assert model.set_params(n_jobs=3).fit(*arguments).objective_ == pytest.approx(alone, rel=2e-7)


def threaded_weights(_=None):
    return InstanceRanker(n_jobs=2).fit(*make_queries(12, 20, 5)).coef_


def test_several_threads_may_fit_at_once():
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(threaded_weights, range(3))), [threaded_weights()] * 3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_fit_can_fit():
    expected = threaded_weights()
    with team(2), multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(threaded_weights).get(60), expected)


def test_blas_has_one_thread_until_the_last_fit_ends():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = blas_threads()
        with team(2):
            threaded_weights()
            assert blas_threads() == {1}
        assert blas_threads() == before


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_quick_check_of_a_large_matrix_misses_no_bad_value(order, n_jobs):
    X, y, groups = make_queries(12, 20, 5)
    model = InstanceRanker(n_jobs=n_jobs).fit(X, y, groups)
    assert np.isfinite(model.predict(X * 1e200)).all()  # Its squares overflow, yet it is finite.
    for place, value, name in (((0, 0), np.nan, "NaN"), ((-1, -1), -np.inf, "infinity")):
        bad = np.array(X, order=order)
        bad[place] = value
        with pytest.raises(ValueError, match=name):
            model.fit(bad, y, groups)


def test_no_n_jobs_follows_joblibs_configuration():
    assert thread_count(None) == 1
    with parallel_config(n_jobs=3):
        assert (thread_count(None), thread_count(2)) == (3, 2)
