import numpy as np
import pytest
from scipy import sparse, stats

from preflearn import metrics
from preflearn.metrics._layers import _WEIGHTS, best_decision_threshold
from preflearn.tasks._layers import layers_from_scores


@pytest.mark.parametrize(
    ("ours", "peer"), [(metrics.kendall_tau, stats.kendalltau), (metrics.spearman_rho, stats.spearmanr)]
)
def test_rank_correlations_match_scipy_on_tied_and_incomplete_rankings(rng, ours, peer):
    true, predicted = np.where(rng.random((2, 60, 6)) < 0.3, np.nan, rng.integers(1, 4, (2, 60, 6)))
    expected = {}
    for row, (a, b) in enumerate(zip(true, predicted, strict=True)):
        a, b = a[~np.isnan(a + b)], b[~np.isnan(a + b)]
        if len(set(a)) > 1:
            expected[row] = peer(a, b).statistic if len(set(b)) > 1 else 0
    assert ours(true, predicted, per_group=True) == pytest.approx(expected)
    assert ours(true.ravel(), predicted.ravel(), groups=np.arange(360) // 6) == pytest.approx(
        np.mean([*expected.values()])
    )


def test_known_values():
    assert metrics.position_error([0, 2], [[1, 2, 3], [1, 2, 3]]) == 1
    assert metrics.position_error([[2, 1, np.nan]], [[1, 2, 2]]) == 1.5
    assert metrics.misordered_labels([[1, 2, 3]], [[3, 1, 2]]) == 1
    assert metrics.misordered_labels([[1, 2, 3]], [[3, 1, 2]], count="pairs") == 2
    assert metrics.macro_mean_absolute_error([0, 0, 2], [0, 1, 2]) == 0.25
    assert metrics.mean_absolute_error([0, 0, 20], [0, 10, 20]) == pytest.approx(10 / 3)
    assert metrics.mean_absolute_error(["low", "high"], ["high", "high"], order=["low", "mid", "high"]) == 1


def test_layer_f1_counts_each_pair_of_layers_apart():
    true, predicted = [[2, 1, 0, 0], [2, 1, 1, 0], [0, 0, 2, 0]], [[2, 1, 1, 0], [1, 2, 0, 0], [2, 0, 0, 0]]
    expected = {"primary_secondary": 0.5, "secondary_other": 0.5, "primary_other": 0.5}
    assert metrics.layer_pair_f1(true, predicted) == expected
    assert metrics.layered_f1(true, predicted, sample_weight=[1, 0, 0]) == pytest.approx(0.75 + 2 / 3 / 4)


def test_the_weights_of_f1_cubed_reproduce_the_table_of_the_paper():
    table = np.array([[0.851, 0.180, 0.482], [0.886, 0.200, 0.464], [0.7847, 0.1774, 0.5343], [0.8433, 0.2138, 0.5129]])
    assert table @ _WEIGHTS == pytest.approx([0.499, 0.504, 0.5077, 0.5206], abs=5.1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_threshold_matches_trying_all(seed):
    rng = np.random.default_rng(seed)
    utility, weight = rng.normal(size=(30, 4)), rng.random(30)
    true, scores = layers_from_scores(utility, 0.3), (utility + rng.normal(size=(30, 4))).round(1)

    def quality(threshold):
        return metrics.layered_f1(true, layers_from_scores(scores, threshold), sample_weight=weight)

    best = best_decision_threshold(sparse.csr_array(true), scores, weight)
    assert quality(best) == pytest.approx(max(map(quality, [-99, *np.unique(scores)])))
