import json

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn.tables import Features, Hyperparameters, Rank, TableModel, compare

from advice import write
from click_logs import CURVE, FEATURES, judged, log_of

LOG = log_of(judged(150), shuffle=0.5)
LATER = log_of(judged(150, seed=1))
QUICK = "-C 0.1 --loss logistic -o m.plm"


def trained(log, columns=(), **roles):
    settings = Hyperparameters(C=0.1, loss="logistic")
    return TableModel(Rank(**roles), features=Features(columns=columns), hyperparameters=settings).fit(log)


def test_a_log_needs_no_flag(cli):
    said = cli(f"train rank {write(LOG)} {QUICK}")
    assert "target 'clicked'; group 'showing'; id 'doc'; position 'position'; query 'query'" in said.read_as
    assert "On 150 held-out queries: click DCG@10" in said.err
    assert "beats the order that was shown" in said.err
    assert "shown at several positions" in said.err
    assert preflearn.load("m.plm").coef_ == pytest.approx(trained(LOG).coef_)
    found = json.loads(cli(f"evaluate m.plm {write(LATER, 'later.csv')} --json").out)
    assert [row["seen"] for row in found["position_bias"]] == pytest.approx(CURVE, rel=0.3)
    assert found["counts"]["effective_queries"] < found["counts"]["queries"] == 150
    assert "swap the first result" in cli("evaluate m.plm later.csv").err
    new = LATER.filter(showing="q1-0/0").drop("showing", "position", "clicked")
    assert sorted(cli(f"predict m.plm {write(new, 'new.csv')}").column("rank")) == [1, 2, 3, 4, 5]
    cli("predict m.plm new.csv --probabilities", fails="depends on where")
    cli("evaluate m.plm later.csv --metric ndcg@5", fails="--metric click_dcg@5")
    cli("backtest rows.csv", fails="take clicks for grades")


@pytest.mark.filterwarnings("ignore:On held-out rows the model is not shown")
def test_the_better_ranker_wins_though_raw_clicks_favour_the_order_shown():
    steep = log_of(judged(300, seed=1), curve=np.arange(1, 6) ** -2.0)
    models = {"shown": trained(LOG, ["links"], position_bias=0), "better": trained(LOG)}
    assert compare(models, steep, position_bias=0).rows["difference"][1] < 0
    found = compare(models, steep).rows
    assert found["lower"][1] > 0
    assert found["value"].to_list() == pytest.approx(
        compare([*models.values()][::-1], steep).rows["value"][::-1].to_list()
    )


def test_doubt_about_the_curve_widens_the_intervals():
    model = trained(LOG)
    learned = model.evaluate(LATER)
    known = LATER.with_columns(p=learned._measures.examination(LATER["position"]))
    given = model.evaluate(known, propensity="p").verdict
    assert given.score == pytest.approx(learned.verdict.score)
    assert given.rivals[0].p_value < learned.verdict.rivals[0].p_value / 100


def test_a_feature_of_the_whole_showing_earns_nothing():
    phones = LOG.with_columns(pl.format("{}p", "showing").alias("showing"), clicked=0, phone=1)
    both = pl.concat([LOG.with_columns(phone=0), phones], how="vertical_relaxed")
    assert trained(both).held_out_.score == pytest.approx(trained(LOG).held_out_.score, abs=0.005)


@pytest.mark.filterwarnings("ignore:On held-out rows the model is not shown")
def test_showings_of_a_query_are_held_out_together():
    rows = judged(150).with_columns(pl.col("chance").shuffle(0))
    model = TableModel(Rank(), model="trees", cv=2).fit(log_of(rows, n_showings=20, shuffle=0.5).drop("doc"))
    assert not model.held_out_.beats_baseline


def test_models_of_clicks_and_of_grades_are_measured_on_each_other():
    graded = judged(60, seed=2).with_columns(grade=(3 * pl.col("chance")).cast(int)).drop("chance")
    of_clicks, of_grades = trained(LOG), trained(graded)
    assert of_clicks.evaluate(graded, target="grade").metrics["ndcg@10"] > 0.9
    assert of_grades.evaluate(LATER, target="clicked").verdict.beats_baseline
    with pytest.raises(ValueError, match="no column 'position'"):
        of_clicks.evaluate(LATER.drop("position"))


def test_ids_and_times_of_showings_do_not_hinder_merging():
    number = pl.col("showing").rank("dense")
    busy = LOG.with_row_index("event_id").with_columns(user_id=number % 500, timestamp=1_700_000_000 + number)
    model = trained(busy)
    assert model.problem_.id == "doc"
    assert model.coef_ == pytest.approx(trained(LOG).coef_)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("lie_apart", [False, True])
def test_a_long_log_is_read_in_parts(suffix, lie_apart, tmp_path, monkeypatch):
    monkeypatch.setattr("preflearn.tables._long_logs._LONG_BYTES", 0)
    monkeypatch.setattr("preflearn.io._parquet._PIECE_VALUES", 9001)
    log = LOG.sort("position") if lie_apart else LOG.sort(pl.col("showing").hash(), maintain_order=True)
    paths = [tmp_path / f"{number}.{suffix}" for number in range(3)]
    for path, part in zip(paths, log.iter_slices(2501), strict=True):
        getattr(part, f"write_{suffix}")(path)
    found, expected = trained(paths), trained(LOG)
    assert found.training_.n_rows == len(LOG)
    assert found.coef_ == pytest.approx(expected.coef_)
    assert found.held_out_.score == pytest.approx(expected.held_out_.score)


def test_lists_of_any_length_and_summed_logs(user):
    uneven = LOG.filter(pl.col("position") <= 1 + pl.col("showing").hash() % 5).with_columns(pl.col("position") - 1)
    user.gets(f"train rank {write(uneven)} {QUICK}")
    model = preflearn.load("m.plm")
    assert model.examination_(np.arange(1, 6)) == pytest.approx(CURVE, rel=0.35)
    summed = uneven.group_by("query", "doc", "position", *FEATURES).agg(pl.sum("clicked"), views=pl.len())
    user.names(f"train rank {write(summed)} {QUICK}", "--impressions views")
    assert preflearn.load("m.plm").coef_ == pytest.approx(
        model.coef_, abs=0.02
    )  # Sums hide which rows shared a showing.


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"position": pl.col("position").clip(2)}, "", "line 3: the position 2 occurs twice in one showing"),
        ({"position": pl.col("position") - 2}, "--position position", "Count positions from 0 or 1"),
        ({"clicked": 0}, "", "no preference to learn from"),
        ({"p": 0.0}, "--propensity p", "a chance above 0"),
        ({"p": 0.5}, "--propensity p --position-bias 1", "Drop one"),
        ({}, "--position-bias steep", "auto, or an exponent"),
        ({}, "--costs ndcg", "Leave out --costs"),
        ({}, "--metric map", "click_dcg@10"),
        ({}, "--ignore position --query query", "--query needs --position"),
    ],
)
def test_bad_logs_are_explained(cli, change, flags, message):
    cli(f"train rank {write(LOG.with_columns(**change))} {flags} {QUICK}", fails=message)
