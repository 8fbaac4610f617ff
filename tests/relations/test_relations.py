import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from preflearn import NeighborsLabelRanker, PairwiseLabelRanker, PairwiseObjectRanker, PlackettLuce, load, save
from preflearn.consensus import borda, kemeny

AGGREGATIONS = ["weighted_voting", "voting", "kemeny", "bucket_order"]


def rankings(rng, size):
    X = rng.normal(size=(size, 2))
    return X, (X @ [[1, -1, 0, 0.5], [0, 0, 1, -1]]).argsort().argsort() + 1


@pytest.mark.parametrize(
    "model",
    [
        *(PairwiseLabelRanker(aggregation=name) for name in AGGREGATIONS),
        PairwiseLabelRanker(LinearSVC()),
        PairwiseLabelRanker(KNeighborsClassifier(algorithm="brute")),
        *(NeighborsLabelRanker(aggregation=name) for name in ("borda", "plackett_luce", "mallows")),
    ],
    ids=repr,
)
def test_incomplete_and_tied_rankings_are_learned_and_saved(rng, tmp_path, model):
    X, Y = rankings(rng, 300)
    save(
        model.fit(X, np.where(rng.random(Y.shape) < 0.3, np.nan, np.where(rng.random(Y.shape) < 0.05, 2, Y))),
        tmp_path / "m",
    )
    assert load(tmp_path / "m").score(*rankings(rng, 50)) > 0.85


def test_pairs_seen_one_way_or_never_are_constants():
    model = PairwiseLabelRanker().fit([[0], [1]], [[1, 2, np.nan], [1, 2, np.nan]])
    assert model.predict_relation([[5]])[0].tolist() == [[0.5, 1, 0.5], [0, 0.5, 0.5], [0.5, 0.5, 0.5]]


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_a_cycle_is_exposed_and_still_ranked(aggregation, tmp_path):
    pairs = [(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)] * 5
    save(PairwiseObjectRanker(SVC(C=100), aggregation=aggregation).fit(np.eye(4), pairs), tmp_path / "m")
    model = load(tmp_path / "m")
    relation = model.predict_relation(np.eye(4))
    assert min(relation[0, 1], relation[1, 2], relation[2, 0]) > 0.5
    np.testing.assert_allclose(relation + relation.T, 1)
    assert (model.score(np.eye(4), pairs), model.rank(np.eye(4))[3]) == (1, model.rank(np.eye(4)).max())


def test_all_neighbours_with_equal_weight_give_the_consensus(rng):
    X, Y = rankings(rng, 9)

    def scores(aggregation):
        return NeighborsLabelRanker(99, aggregation=aggregation, weights="uniform").fit(X, Y).decision_function(X)[4]

    assert scores("borda") == pytest.approx(borda(Y).scores / 9)
    assert scores("plackett_luce") == pytest.approx(PlackettLuce(0.05).fit(Y).scores_, abs=1e-6)
    assert (-scores("mallows")).tolist() == kemeny(Y).ranks.tolist()
