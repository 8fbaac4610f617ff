import itertools

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import preflearn
from preflearn import InstanceRanker, Preferences, Trees
from preflearn.metrics import click_dcg
from preflearn.model_selection import autotune, calibrate, tune

from click_logs import CURVE, FEATURES, arguments, judged, log_of

PLACES = np.arange(1, 6)
ROWS = judged(400)
LOG = log_of(ROWS)


def fitted(log, **settings):
    return InstanceRanker(loss="logistic", C=0.1, **settings).fit(**arguments(log))


@pytest.mark.parametrize("curve", [CURVE, np.ones(5), PLACES**-2.0])
@pytest.mark.parametrize("order", ["links", "match"])
def test_features_reveal_the_curve_of_a_fixed_order(curve, order):
    model = fitted(log_of(ROWS, order, n_showings=30, curve=curve))
    assert model.examination_.evidence == "features"
    assert model.examination_(PLACES) == pytest.approx(curve, rel=0.25)
    assert model.coef_ / model.coef_[0] == pytest.approx([1, 0.5, 0], abs=0.15)


def test_moved_results_reveal_the_curve_where_the_order_knew_more_than_the_features():
    rows = ROWS.with_columns(pl.col("freshness").alias("match"), knows=4 * pl.col("chance"))
    fixed, moving = (fitted(log_of(rows, "knows", 30, shuffle=shuffle)).examination_ for shuffle in (0, 0.7))
    assert fixed(5) < CURVE[4] / 2
    assert moving.evidence == "moves"
    assert moving(PLACES) == pytest.approx(CURVE, rel=0.12)


def test_intervals_hold_the_true_curve():
    tables = [fitted(log_of(judged(60, seed), shuffle=1, seed=seed)).examination_.table() for seed in range(20)]
    is_held = [(table["lower"].to_numpy() <= CURVE) & (table["upper"].to_numpy() >= CURVE) for table in tables]
    assert np.mean(np.array(is_held)[:, 1:]) > 0.87


def test_an_id_of_the_user_is_no_evidence_of_moves():
    model = InstanceRanker().fit(**arguments(LOG) | {"ids": LOG["showing"]})
    assert model.examination_.evidence == "features"


def test_equivalent_logs_give_one_model():
    log = log_of(judged(60), shuffle=0.5)
    given = arguments(log)
    summed = log.group_by("query", "doc", "position", *FEATURES).agg(pl.sum("clicked"), pl.len())
    others = [
        arguments(log.sample(fraction=1, shuffle=True, seed=0)),
        given | {"positions": given["positions"] - 1},
        given | {"X": sparse.csr_array(given["X"])},
        given | {"X": log.select(FEATURES)},
        arguments(summed.with_columns(showing="query")) | {"impressions": summed["len"]},
    ]
    model = InstanceRanker(loss="logistic", tol=1e-9)
    expected = model.fit(**given).coef_
    for other in others:
        assert model.fit(**other).coef_ == pytest.approx(expected, abs=1e-4)


def test_known_chances_are_used_as_they_are():
    known = InstanceRanker().fit(**arguments(LOG), propensities=1 / LOG["position"].to_numpy())
    assert known.examination_(PLACES) == pytest.approx(1 / PLACES)
    for position_bias in (1, known.examination_):
        assert InstanceRanker(position_bias=position_bias).fit(**arguments(LOG)).coef_ == pytest.approx(known.coef_)


def test_the_costs_of_a_pair_differ_by_its_corrected_click_rates():
    clicks, seen, shown = np.array([6, 3, 1]), np.array([1, 0.25, 0.1]), np.array([10, 20, 10])
    arcs = Preferences.from_clicks(clicks, [1, 2, 3], propensity=seen, impressions=shown).arcs()
    costs = np.zeros((3, 3))
    costs[arcs.winner, arcs.loser] = arcs.cost
    trust = 4 * shown * seen / (shown * seen + 3)
    assert costs == pytest.approx(np.outer(trust * clicks / (shown * seen), trust) * (1 - np.eye(3)))


def test_click_dcg_is_the_mean_over_the_orders_of_ties():
    clicks, seen, scores = np.array([1, 0, 1, 1]), np.array([1, 0.5, 0.4, 0.1]), np.array([1, 1, 2, 1])
    orders = [(2, *rest) for rest in itertools.permutations([0, 1, 3])]
    gains = [sum(clicks[row] / seen[row] / np.log2(2 + at) for at, row in enumerate(order[:3])) for order in orders]
    found = click_dcg(clicks, scores, positions=[1, 2, 3, 4], propensities=seen, k=3)
    assert found == pytest.approx(np.mean(gains) / np.sum(clicks / seen))


def test_click_dcg_recovers_the_true_dcg():
    log = log_of(ROWS, n_showings=30).join(ROWS.select("doc", "chance"), on="doc")
    ranks = log.select(pl.col("match").rank(descending=True).over("showing"))["match"].to_numpy()
    truth = np.average(1 / np.log2(1 + ranks), weights=log["chance"])
    columns = {"groups": log["showing"], "positions": log["position"], "propensities": CURVE[log["position"] - 1]}
    assert click_dcg(log["clicked"], log["match"], **columns) == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize(
    "fit",
    [
        lambda given: InstanceRanker(scorer=Trees(30)).fit(**given),
        lambda given: InstanceRanker(kernel="rbf", n_components=30).fit(**given),
        lambda given: InstanceRanker().partial_fit(**given).partial_fit(**given),
        lambda given: tune(make_pipeline(StandardScaler(), InstanceRanker()), **given, scoring="ndcg@3"),
        lambda given: autotune(InstanceRanker(scorer=Trees()), **given, cv=2),
    ],
)
def test_every_way_to_fit_corrects_for_position(fit, tmp_path):
    preflearn.save(fit(arguments(LOG)), tmp_path / "m.plm")
    model = preflearn.load(tmp_path / "m.plm")
    ranker = model[-1] if hasattr(model, "steps") else model
    assert ranker.examination_(PLACES) == pytest.approx(CURVE, rel=0.25)
    correlations = np.corrcoef(
        model.predict(ROWS.select(FEATURES).to_numpy()), ROWS.select("chance", "links").to_numpy().T
    )
    assert correlations[0, 1] > 0.75
    assert abs(correlations[0, 2]) < 0.2


def test_dask_gives_the_model_of_one_machine():
    frames = pytest.importorskip("dask.dataframe")
    log = log_of(judged(60), shuffle=0.5).sample(fraction=1, shuffle=True, seed=0).with_columns(pl.col("position") - 1)
    parts = frames.from_pandas(log.to_pandas(), npartitions=3)
    model = InstanceRanker(loss="logistic", tol=1e-8, group_column="showing")
    columns = {"positions": parts["position"], "queries": parts["query"], "ids": parts["doc"]}
    model.fit(parts[[*FEATURES, "showing"]], parts["clicked"], **columns)
    expected = InstanceRanker(loss="logistic", tol=1e-8).fit(**arguments(log))
    assert model.examination_(PLACES) == pytest.approx(expected.examination_(PLACES))
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-3)


def test_what_would_take_clicks_for_grades_is_refused():
    given = arguments(log_of(judged(30)))
    with pytest.raises(ValueError, match="favour the order that was shown"):
        tune(InstanceRanker(), **given, scoring="map")
    with pytest.raises(ValueError, match="take clicks for grades"):
        tune(InstanceRanker(), **given, scoring=lambda y, scores, groups: 0)
    with pytest.raises(ValueError, match="depends on where"):
        calibrate(InstanceRanker(), **given)
    with pytest.raises(ValueError, match="Pass positions too"):
        InstanceRanker().fit(**given | {"positions": None})


def test_a_result_that_moves_with_its_features_shows_no_position_bias(rng):
    match = rng.normal(size=(6_000, 6))
    positions = (-match + rng.normal(0, 0.5, match.shape)).argsort().argsort().ravel() + 1
    clicks = 1.0 * (rng.random(match.size) < 0.1 * np.exp(0.7 * match.ravel()))
    showings, ids = np.divmod(np.arange(match.size), 6)
    model = InstanceRanker(loss="logistic", C=0.1)
    model.fit(match.reshape(-1, 1), clicks, groups=showings, positions=positions, queries=showings // 200, ids=ids)
    assert model.examination_(PLACES) == pytest.approx(1, abs=0.2)
