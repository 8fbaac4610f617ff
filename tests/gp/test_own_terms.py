"""An item's utility is a function of its features plus a term of its own."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LogisticRegression

from preflearn import GPObjectRanker, ObjectRanker, Preferences, load, save
from preflearn._utils.errors import InputError
from preflearn.gp import relative_deviations
from preflearn.gp._evidence import Evidence
from preflearn.gp._likelihood import Likelihood
from preflearn.model_selection import autotune
from preflearn.risk import Objective
from preflearn.scorers import Average, Linear, OnColumns, Trees, fit_own_terms, learn_own_terms

from exported import run_json, run_onnx, run_sql
from naive import textbook_posterior

RANKERS = [ObjectRanker, GPObjectRanker]


def judged(utility, n_pairs, rng):
    """Return random pairs, winner first. Utilities are log odds."""
    first = rng.integers(len(utility), size=n_pairs)
    pairs = np.column_stack([first, (first + rng.integers(1, len(utility), n_pairs)) % len(utility)])
    first_wins = rng.random(n_pairs) < expit(utility[pairs[:, 0]] - utility[pairs[:, 1]])
    return np.where(first_wins[:, None], pairs, pairs[:, ::-1])


def numbered(X):
    return np.column_stack([X, np.arange(len(X))])


def tau(first, second):
    return stats.kendalltau(first, second).statistic


def test_the_exact_process_matches_the_textbook_formulas(rng):
    X = rng.normal(size=(12, 2))
    pairs = judged(X[:9, 0], 40, rng)
    kernel = ConstantKernel(3.0) * RBF(1.5) + WhiteKernel(0.8)
    gram = kernel(X)
    beta, shrink, evidence = textbook_posterior(gram, np.eye(12)[pairs[:, 0]] - np.eye(12)[pairs[:, 1]], 1.0)
    model = GPObjectRanker(kernel, optimizer=None, id_column=-1).fit(numbered(X), pairs)
    order = [11, 3, 10, 3, 0, 11]  # Known and new items, two of them twice.
    expected = gram - gram @ shrink @ gram
    mean, covariance = model.predict(numbered(X)[order], return_cov=True)
    assert model.log_evidence_ == pytest.approx(evidence)
    assert_allclose(mean, (gram @ beta)[order], atol=1e-6)
    assert_allclose(covariance, expected[np.ix_(order, order)], atol=1e-6)
    assert_allclose(model.predict(numbered(X), return_std=True)[1] ** 2, expected.diagonal(), atol=1e-6)
    lead = np.eye(12) - (np.arange(12) < 9) / 9
    assert_allclose(relative_deviations(model, numbered(X)) ** 2, np.diag(lead @ expected @ lead.T), atol=1e-6)


@pytest.mark.parametrize("n_inducing", [None, 4])
def test_the_evidence_has_the_gradient_of_its_differences(rng, n_inducing):
    X = rng.normal(size=(15, 2))
    likelihood = Likelihood.of(Preferences.from_pairs(judged(X[:, 0], 50, rng))._blocks, 15, 1.0)
    kernel = ConstantKernel(2.0) * RBF([1.0, 2.0]) + WhiteKernel(0.5)
    evidence = Evidence(kernel, X, n_inducing and X[:n_inducing], likelihood)
    slopes = [(evidence(kernel.theta + step)[0] - evidence(kernel.theta - step)[0]) / 2e-4 for step in 1e-4 * np.eye(4)]
    assert_allclose(evidence(kernel.theta)[1], slopes, atol=1e-4)


def logistic_risk(pairs):
    objective = Objective(Preferences.from_pairs(pairs), "logistic")

    def risk(scores):
        result = objective(scores)
        return result.value, result.gradient, result.curvature

    return risk


def test_the_mode_is_that_of_a_ridge_logistic_regression(rng):
    base = rng.normal(size=20)
    pairs = judged(base + rng.normal(size=20), 150, rng)
    found = fit_own_terms(logistic_risk(pairs), base, 0.7, (-np.inf, np.inf))
    features = np.column_stack([10 * base, 0.7 * np.eye(20)])
    leads = features[pairs[:, 0]] - features[pairs[:, 1]]
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9, max_iter=1000)
    peer.fit(np.vstack([leads, -leads]), np.repeat([1, 0], 150))
    assert_allclose([found.weight / 10, *found.terms / 0.7], peer.coef_[0], atol=2e-3)


@pytest.mark.parametrize("deviation", [0.5, 2.0])
def test_the_evidence_finds_the_size_of_both_parts(rng, deviation):
    base = rng.normal(size=300)
    pairs = judged(base + deviation * rng.normal(size=300), 6000, rng)
    found = learn_own_terms(logistic_risk(pairs), base, (0, np.inf))
    assert (found.weight, found.deviation) == pytest.approx((1, deviation), rel=0.25)


@pytest.mark.parametrize(
    "model",
    [
        ObjectRanker(id_column="name"),
        ObjectRanker(id_column="name", kernel="rbf"),
        ObjectRanker(id_column="name", scorer="trees"),
        ObjectRanker(id_column="name", scorer=Average([(Linear(), "hinge"), (Trees(5), "logistic")])),
        GPObjectRanker(id_column="name"),
        GPObjectRanker(id_column="name", ard=True),
        GPObjectRanker(id_column="name", n_inducing=2),
        GPObjectRanker(RBF(), id_column="name"),
    ],
    ids=str,
)
def test_items_with_equal_columns_part_and_are_known_again(model, tmp_path):
    items = pd.DataFrame({"bold": [0, 1] * 4, "name": list("abcdefgh"), "year": [1990, 1990, 2020, 2020] * 2})
    model.fit(items, list(itertools.combinations(range(8), 2)))
    assert model.rank(items).tolist() == list(range(1, 9))
    save(model, tmp_path / "model.plm")
    assert_allclose(
        load(tmp_path / "model.plm").predict(pl.DataFrame(items[::-1].to_dict("list"))), model.predict(items)[::-1]
    )
    unseen = model.predict(items.assign(name=list("stuvwxyz")))
    assert_allclose(unseen[:4], unseen[4:])


@pytest.mark.parametrize("ranker", RANKERS)
def test_useless_columns_do_no_harm_and_useful_ones_help(ranker):
    gains = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        useful = rng.normal(size=(60, 2))
        utility = useful @ [1.5, 1.0] + 0.7 * rng.normal(size=60)
        pairs = judged(utility, 180, rng)
        taus = [
            tau(ranker(id_column=-1).fit(numbered(X), pairs).predict(numbered(X)), utility)
            for X in (np.zeros((60, 1)), rng.normal(size=(60, 20)), useful)
        ]
        gains.append(np.subtract(taus[1:], taus[0]))
    of_useless, of_useful = np.mean(gains, axis=0)
    assert of_useless > -0.02
    assert of_useful > 0.08


def test_a_scorer_that_learns_items_by_heart_gains_no_weight(rng):
    X = rng.normal(size=(60, 4))
    pairs = judged(2 * rng.normal(size=60), 600, rng)
    scorer = OnColumns(Trees(min_leaf_rows=1), np.arange(3))
    assert ObjectRanker(scorer=scorer, id_column=-1).fit(numbered(X), pairs).feature_share_ < 0.1


def test_autotune_keeps_the_ids_out_of_dense_features_beside_sparse_ones(rng):
    dense = rng.normal(size=(60, 2))
    utility = 3 * np.abs(dense[:, 1]) + rng.normal(size=60)
    X = sparse.hstack([sparse.eye_array(60, 1100) * 0, dense, np.arange(60)[:, None]], format="csr")
    model = autotune(ObjectRanker(id_column=-1), X, judged(utility, 400, rng), cv=2)
    as_new = sparse.hstack([X[:, :-1], np.full((60, 1), -1)], format="csr")
    assert tau(model.predict(as_new), np.abs(dense[:, 1])) > 0.5
    assert tau(model.predict(X), utility) > 0.7


@pytest.mark.parametrize("n_inducing", ["auto", 10])
def test_a_new_item_gets_the_part_of_its_features_and_a_wider_interval(rng, n_inducing):
    X = rng.normal(size=(40, 1))
    utility = 2 * X[:, 0] + rng.normal(size=40)
    model = GPObjectRanker(id_column=-1, n_inducing=n_inducing).fit(numbered(X), judged(utility, 1000, rng))
    twins = np.column_stack([X, 100 + np.arange(40)])
    assert tau(model.predict(twins), X[:, 0]) > 0.95
    assert tau(model.predict(numbered(X)), utility) > tau(X[:, 0], utility) + 0.05
    assert (relative_deviations(model, twins) > relative_deviations(model, numbered(X))).all()
    assert model.feature_share_ == pytest.approx(np.corrcoef(X[:, 0], utility)[0, 1] ** 2, abs=0.1)


@pytest.mark.parametrize("ranker", RANKERS)
def test_ids_are_read_from_any_container_and_bad_ones_are_refused(ranker, rng):
    X = rng.normal(size=(10, 2))
    pairs = judged(X[:, 0], 40, rng)
    expected = ranker(id_column=-1).fit(numbered(X), pairs).predict(numbered(X))
    matrix = sparse.csr_array(numbered(X))
    assert_allclose(ranker(id_column=2).fit(matrix, pairs).predict(matrix), expected, atol=0.02)
    frame = pl.DataFrame(X, ["a", "b"]).with_row_index("id")
    model = ranker(id_column="id").fit(frame, pairs)
    assert_allclose(model.predict(frame.cast({"id": pl.String})), expected, atol=1e-6)
    with pytest.raises(InputError, match="needs a data frame with that column"):
        model.predict(frame.drop("id"))
    with pytest.raises(InputError, match="'0' occurs in 2 rows"):
        model.fit(frame.with_columns(pl.col("id") // 2), pairs)
    with pytest.raises(InputError, match="A row has no id"):
        model.fit(frame.with_columns(pl.col("id").shift()), pairs)
    with pytest.raises(InputError, match="has no column 3"):
        ranker(id_column=3).fit(numbered(X), pairs)


@pytest.fixture
def utility(cli, rng):
    """Write 40 logos, whose width says a little, and two files of votes."""
    items = pl.DataFrame({"name": [f"Logo {row}" for row in range(40)], "width": rng.integers(4, size=40)})
    items = items.with_columns(style=pl.Series(["plain", "bold"] * 20))
    utility = 0.5 * items["width"].to_numpy() + 2 * rng.normal(size=40)
    items.write_csv("items.csv")
    for name, count in (("votes.csv", 500), ("later.csv", 3000)):
        pairs = judged(utility, count, rng)
        pl.DataFrame({"winner": items["name"][pairs[:, 0]], "loser": items["name"][pairs[:, 1]]}).write_csv(name)
        pl.DataFrame(pairs + 1, ["winner", "loser"]).write_csv(f"numbered-{name}")
    return utility


@pytest.mark.parametrize("flags", ["", "-C 1", "--kernel rbf", "--model trees", "--model auto", "--model gp --cv 5"])
def test_a_trained_model_knows_its_items_and_states_an_honest_score(cli, utility, flags):
    said = cli(f"train pairs votes.csv --items items.csv -o m.plm {flags}").err
    scores = cli("predict m.plm items.csv").column("score")
    assert tau(scores, utility) > 0.8
    stated = float(said.partition("comparisons, of known items: accuracy ")[2][:5])
    found = cli("evaluate m.plm later.csv --items items.csv").column("value")[0]
    assert (stated, found > 0.78) == (pytest.approx(found, abs=0.04), True)
    assert "A new item has no such term" in said
    items = pl.read_csv("items.csv")
    assert_allclose(load("m.plm").predict(items[::-3]), scores[::-3], atol=1e-9)


def test_held_out_comparisons_do_not_shape_the_own_terms(cli, utility, rng):
    pl.DataFrame(judged(np.zeros(40), 300, rng) + 1, ["winner", "loser"]).write_csv("noise.csv")
    pl.read_csv("items.csv").drop("name").write_csv("nameless.csv")
    assert "not shown to beat a coin toss" in cli("train pairs noise.csv --items nameless.csv -o m.plm").err


def test_items_are_found_under_another_heading_or_else_count_as_new(cli, utility):
    cli("train pairs votes.csv --items items.csv -C 1 -o m.plm")
    scores = cli("predict m.plm items.csv").column("score")
    items = pl.read_csv("items.csv")
    items.rename({"name": "logo"}).write_csv("renamed.csv")
    assert cli("predict m.plm renamed.csv --id logo").column("score") == scores
    unnamed = cli("predict m.plm renamed.csv")
    assert "every row counts as a new item" in unnamed.err
    assert len(set(unnamed.column("score"))) == items.drop("name").n_unique()
    items.with_columns(pl.col("width") + 1).write_csv("changed.csv")
    assert "40 in 40 have other features" in cli("predict m.plm changed.csv").err


def test_items_without_ids_are_known_by_their_columns(cli, utility):
    pl.read_csv("items.csv").drop("name").write_csv("nameless.csv")
    cli("train pairs numbered-votes.csv --items nameless.csv -C 1 -o m.plm")
    assert tau(cli("predict m.plm nameless.csv").column("score"), utility) > 0.8
    Path("new.csv").write_text("width,style\n9,bold\n9,bold\n")
    assert len(set(cli("predict m.plm new.csv").column("score"))) == 1
    assert "only the features' part" in cli("export m.plm --format sql -o m.sql").err


def test_the_command_takes_a_model_from_python(cli, utility):
    items = pl.read_csv("items.csv").drop("style")
    model = ObjectRanker(id_column="name").fit(items, pl.read_csv("numbered-votes.csv").to_numpy() - 1)
    save(model, "m.plm")
    assert_allclose(cli("predict m.plm items.csv").column("score"), model.predict(items))


def test_reasons_include_the_own_term(cli, utility):
    cli("train pairs votes.csv --items items.csv -C 1 -o m.plm")
    for row in cli("predict m.plm items.csv --explain 9").rows:
        terms = dict(term.rsplit(" ", 1) for term in row["because"].split(", "))
        assert ("own term" in terms, sum(map(float, terms.values()))) == (
            True,
            pytest.approx(float(row["score"]), abs=0.005),
        )


@pytest.mark.parametrize(
    ("flags", "format", "run"),
    [
        ("-C 1", "sql", run_sql),
        ("-C 1", "json", run_json),
        ("-C 1", "onnx", run_onnx),
        ("-C 1 --kernel rbf", "onnx", run_onnx),
        ("--model trees --trees 10", "onnx", run_onnx),
    ],
)
def test_exports_agree_with_predict_on_known_and_new_items(cli, utility, flags, format, run):
    cli(f"train pairs votes.csv --items items.csv -o m.plm {flags}")
    cli(f"export m.plm --format {format} -o m.{format}")
    items = pl.read_csv("items.csv").with_columns(pl.col("name").str.replace("1", "new"), pl.col("width").cast(float))
    assert_allclose(np.ravel(run(Path(f"m.{format}"), items)), load("m.plm").predict(items), atol=1e-9)


def test_an_export_to_a_search_engine_says_what_it_leaves_out(cli, utility):
    cli("train pairs votes.csv --items items.csv -C 1 -o m.plm")
    assert "only the features' part" in cli("export m.plm --format solr -o m.json").err
