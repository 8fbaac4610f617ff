import itertools
from functools import partial

import ir_measures
import numpy as np
import pytest
from sklearn import metrics as peer

from preflearn import metrics


@pytest.mark.parametrize("seed", range(10))
def test_pairwise_accuracy_matches_counting_pairs(seed):
    rng = np.random.default_rng(seed)
    y, scores = rng.integers(0, 2 + 5 * seed, 60), rng.integers(0, 3 + seed**3, 60)
    groups, weight = rng.integers(0, 3, 60), rng.random(60)
    pair = (y[:, None] > y) * (groups[:, None] == groups) * np.outer(weight, weight)
    right = pair * (np.sign(scores[:, None] - scores) + 1) / 2
    expected = {group: right[groups == group].sum() / pair[groups == group].sum() for group in range(3)}
    accuracy = partial(metrics.pairwise_accuracy, y, scores, groups=groups, sample_weight=weight)
    assert accuracy(per_group=True) == pytest.approx(expected)
    assert accuracy() == pytest.approx(np.mean(list(expected.values())))
    assert accuracy(average="pairs") == pytest.approx(right.sum() / pair.sum())


def test_agreement_with_scikit_learn(rng):
    y, scores, weight = rng.integers(0, 4, 200), rng.normal(size=200).round(1), rng.random(200)
    assert metrics.auc(y > 1, scores, sample_weight=weight) == pytest.approx(
        peer.roc_auc_score(y > 1, scores, sample_weight=weight)
    )
    for k in (None, 7):
        assert metrics.ndcg(y, scores, k=k, gain="linear") == pytest.approx(peer.ndcg_score([y], [scores], k=k))
        assert metrics.ndcg(y, scores, k=k) == pytest.approx(peer.ndcg_score([2**y - 1], [scores], k=k))
    precision, recall, _ = peer.precision_recall_curve(y > 0, scores)
    assert metrics.precision_at_recall(y, scores, recall=0.4) == pytest.approx(precision[recall >= 0.4].max())
    assert metrics.average_precision(y, weight) == pytest.approx(peer.average_precision_score(y > 0, weight))


@pytest.mark.parametrize(
    ("measure", "metric"),
    [
        (ir_measures.nDCG @ 5, partial(metrics.ndcg, k=5, gain="linear")),
        (ir_measures.AP, metrics.average_precision),
        (ir_measures.AP @ 5, partial(metrics.average_precision, k=5)),
        (ir_measures.AP(rel=2), partial(metrics.average_precision, relevant=2)),
        (ir_measures.RR, metrics.reciprocal_rank),
        (ir_measures.P @ 20, partial(metrics.precision_at_k, k=20)),
        (ir_measures.R @ 5, partial(metrics.recall_at_k, k=5)),
        (ir_measures.IPrec @ 1.0, partial(metrics.precision_at_recall, recall=1)),
        (ir_measures.IPrec @ 0.5, partial(metrics.precision_at_recall, recall=0.5)),
    ],
)
def test_agreement_with_trec_eval_ties_and_all(rng, measure, metric):
    queries, docs = rng.integers(0, 20, 300).astype(str), np.arange(300).astype(str)
    y, scores = rng.choice([0, 0, 0, 0, 0, 1, 2], 300), rng.integers(0, 5, 300)
    qrels = [ir_measures.Qrel(*row) for row in zip(queries.tolist(), docs.tolist(), y.tolist(), strict=True)]
    run = [ir_measures.ScoredDoc(q.query_id, q.doc_id, float(score)) for q, score in zip(qrels, scores, strict=True)]
    results = ir_measures.pytrec_eval.iter_calc([measure], qrels, run)
    found = metric(y, scores, groups=queries, doc_ids=docs, empty="zero", per_group=True)
    assert found == pytest.approx({result.query_id: result.value for result in results})


@pytest.mark.parametrize(
    "metric",
    [
        partial(metrics.ndcg, k=3),
        metrics.average_precision,
        partial(metrics.average_precision, k=3),
        metrics.reciprocal_rank,
        partial(metrics.reciprocal_rank, k=2),
        partial(metrics.precision_at_k, k=2),
        partial(metrics.recall_at_k, k=4),
        metrics.hit_rate,
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_equal_scores_count_as_the_mean_over_their_orders(seed, metric):
    rng = np.random.default_rng(seed)
    y, scores = rng.permutation([0, 0, 0, 1, 2]), rng.integers(0, 2, 5)
    nudges = np.array(list(itertools.permutations(range(5)))) / 10
    every_order = metric(np.tile(y, 120), (scores + nudges).ravel(), groups=np.arange(600) // 5)
    assert metric(y, scores) == pytest.approx(every_order)


TWO_QUERIES = {"y_true": [1, 0, 0, 0], "y_score": [2, 1, 2, 1], "groups": list("aabb")}


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda: metrics.ndcg([0, 1, 2], [3, 2, 1], gain="linear"), 0.6199),
        (lambda: metrics.ndcg([0, 1, 2], [3, 2, 1]), 0.5869),
        (lambda: metrics.ndcg(**TWO_QUERIES), 1),
        (lambda: metrics.ndcg(**TWO_QUERIES, per_group=True), {"a": 1}),
        (lambda: metrics.ndcg(**TWO_QUERIES, empty="zero"), 0.5),
        (lambda: metrics.ndcg(**TWO_QUERIES, empty="one", per_group=True), {"a": 1, "b": 1}),
        (lambda: metrics.ndcg([1, 0, 0], [5, 5, 5]), 0.7103),
        (lambda: metrics.reciprocal_rank([1, 0, 0], [5, 5, 5]), 0.6111),
        (lambda: metrics.ndcg([1], [-3]), 1),
        (lambda: metrics.ndcg([-1, 1], [2, 1], negative="unjudged"), 0.6309),
        (lambda: metrics.average_precision([0, 0, 1], [1, 1, 1], doc_ids=["d1", "d2", "d3"]), 1),
        (lambda: metrics.hit_rate([3, 2, 1, 0], [4, 1, 3, 2], k=2), 0.5),
        (lambda: metrics.hit_rate([2, 1, 1, 1], [0, 3, 2, 1], k=2), 0.5),
        (lambda: metrics.hit_rate([1, 0, 0], [3, 1, 2], k=9), 1),
        (lambda: metrics.c_index([1, 2, 3], [1, 3, 2]), 2 / 3),
        (lambda: metrics.comparison_accuracy([(0, 1), (0, 1), (1, 2), (0, 2)], [2, 1, 1], outcome=[1, 0, 1, 0.5]), 0.5),
    ],
)
def test_known_values(compute, expected):
    assert compute() == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda: metrics.ndcg([-1, 1], [2, 1]), "unjudged"),
        (lambda: metrics.ndcg([0, 0], [2, 1]), "No group has a relevant row"),
        (lambda: metrics.ndcg([0, 1], [2, np.nan]), "NaN"),
        (lambda: metrics.ndcg([0, 1], [2]), "one value per row"),
        (lambda: metrics.ndcg([0, 1], [2, 1], k=0), "k must be"),
        (lambda: metrics.auc([0, 1, 2], [0, 1, 2]), "c_index"),
        (lambda: metrics.pairwise_accuracy([1, 1], [0, 1]), "two different grades"),
    ],
)
def test_bad_input_is_named(compute, message):
    with pytest.raises(ValueError, match=message):
        compute()


def test_exponential_gains_do_not_overflow():
    assert metrics.ndcg([1330, 1329, 0], [2, 3, 1], gain="exponential") == pytest.approx(0.8597, abs=5e-5)
    found = metrics.ndcg([5000, 0, 1, 0], [0, 1, 0, 1], groups=list("aabb"), per_group=True)
    assert found == pytest.approx({"a": 1 / np.log2(3), "b": 1 / np.log2(3)})
