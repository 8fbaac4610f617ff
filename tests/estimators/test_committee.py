import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn import Committee, InstanceRanker, load, save
from preflearn.datasets import make_promotions
from preflearn.estimators._committee import RULES, closest_experts, combine
from preflearn.model_selection import backtest

X, Y, POOLS = make_promotions(48, 40, 5, n_criteria=4, tenure=12, noise=0.2)


def test_table_3_of_the_paper():
    scores = np.array([[2.1, 3.4, 4.0], [1.2, 2.9, -1.7], [4.7, 5.1, 2.9]])
    assert closest_experts(scores, 9).tolist() == [2, 0, 1]
    chosen = scores[closest_experts(scores, 2)]
    assert combine(chosen, "sum") == pytest.approx([6.8, 8.5, 6.9])
    assert combine(chosen, "max") == pytest.approx([4.7, 5.1, 4.0])
    assert (-combine(chosen, "sum_position")).tolist() == [3, 1, 2]
    assert np.floor(-combine(chosen, "min_position")).tolist() == [1, 0, 0]
    assert combine(chosen, "min_position").argmax() == 1


@pytest.mark.parametrize("rule", RULES)
def test_closeness_does_not_depend_on_an_offset(rule):
    near, far = (
        Committee(None, 4, 2, rule, "closest").fit(X + shift, Y, POOLS).predict(X + shift, POOLS) for shift in (0, 100)
    )
    np.testing.assert_allclose(near, far, atol=1e-3)


def test_pool_by_pool_with_saves_and_empty_pools_equals_one_fit(tmp_path):
    y, model = Y * ~np.isin(POOLS, [0, 5, 6, 7, 8, 9]), Committee(max_experts=3)
    for pool in range(22):
        save(model.partial_fit(X[pool == POOLS], y[pool == POOLS]), tmp_path / "m.plm")
        model = load(tmp_path / "m.plm")
    whole = Committee(max_experts=3).fit(X[POOLS < 22], y[POOLS < 22], POOLS[POOLS < 22])
    with pytest.raises(ValueError, match="features"):
        model.partial_fit(X[:9, :2], y[:9])
    np.testing.assert_array_equal(model.predict(X, POOLS), whole.predict(X, POOLS))
    assert (model.numbers_, model.select(X, 2, POOLS).sum()) == ([0, 2, 3], 96)
    assert model.set_params(selection="window", n_experts=2).chosen_experts(X[:40]) == [3, 2]


def test_a_backtest_never_sees_the_future_and_shows_the_committee_ahead():
    single = backtest(InstanceRanker(tol=1e-8), X, Y, POOLS)
    expected = InstanceRanker(tol=1e-8).fit(X[POOLS < 30], Y[POOLS < 30], POOLS[POOLS < 30])
    assert single["pairwise_accuracy"][30] == expected.score(X[POOLS == 30], Y[POOLS == 30], POOLS[POOLS == 30])
    assert (single["pairwise_accuracy"][0], single["cumulative"][-1]) == (
        None,
        pytest.approx(single["pairwise_accuracy"].mean()),
    )
    assert backtest(Committee(chunk_size=3), X, Y, POOLS)["cumulative"][-1] > single["cumulative"][-1] + 0.03
    assert backtest(InstanceRanker(), X, Y, POOLS, online=True)["cumulative"][-1] > 0.6


def test_the_commands_order_pools_by_time_and_audit_a_column(cli, rng):
    frame = pl.DataFrame(X).with_columns(
        pool=POOLS, year=1900 + POOLS, selected=Y, side=np.where(X[:, 0] > 0, "x", "y")
    )
    frame.write_csv("sorted.csv")
    frame[rng.permutation(len(frame))].write_csv("shuffled.csv")
    first, second = (
        cli(f"backtest {name}.csv --time year --committee --ignore side") for name in ("sorted", "shuffled")
    )
    assert first.column("pool", int) == second.column("pool", int) == list(range(48))
    assert first.rows[-1]["experts"] == second.rows[-1]["experts"]
    cli("train select shuffled.csv --time year --committee --experts 2 -o m.plm")
    assert sorted(cli("predict m.plm sorted.csv").column("rank", int)[:40]) == list(range(1, 41))
    audit = json.loads(cli("evaluate m.plm sorted.csv --audit side --json").out)["audit"]
    assert audit[0]["rate_in_data"] == pytest.approx(Y[X[:, 0] > 0].mean())
    assert sum(row["rows"] * row["rate_by_model"] for row in audit) == pytest.approx(Y.sum())
    cli("train select sorted.csv --experts 2 -o m.plm", fails="needs --committee")


def test_clicks_on_the_command_line(cli):
    Path("log.csv").write_text(
        "query,shown,label,x\n" + "".join(f"{q},1,0,1\n{q},2,1,2\n{q},3,0,9\n" for q in range(4))
    )
    cli("train rank log.csv --position shown --click-rule skip_above --model linear -o m.plm")
    assert cli("predict m.plm log.csv").column("rank", int)[:3] == [3, 2, 1]
