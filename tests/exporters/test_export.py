import importlib
import json
import sys
from datetime import date, timedelta

import numpy as np
import onnx
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import preflearn
from preflearn import InstanceRanker, PreferenceRegressor, Trees, export, load
from preflearn._utils.errors import InputError
from preflearn.datasets import make_queries
from preflearn.io import write_svmlight
from preflearn.scorers import Average, Kernelized, Linear, OnColumns

from exported import (
    PLACE,
    SIZE,
    at_the_splits,
    neighbours,
    new_offers,
    offers,
    offset_in,
    predicted,
    run_duckdb,
    run_elasticsearch,
    run_json,
    run_onnx,
    run_sql,
    train,
)

RUN = {"onnx": run_onnx, "json": run_json, "sql": run_sql}
X, GRADES, QUERIES = make_queries(n_features=4, noise=0.5)
X, GRADES, QUERIES = X[:400] * [1, 100, 0.01, 5] + [0, 1000, 0, -3], GRADES[:400], QUERIES[:400]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "ranker.out"


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    return load(train(tmp_path_factory.mktemp("trees"), "--model", "trees", "--trees", "25", "--cv", "0"))


def assert_exports_agree(model, rows, out, formats=tuple(RUN), **options):
    for format in formats:
        export(model, out, format, **options)
        assert_allclose(RUN[format](out, rows)[:, 0], predicted(model, rows), rtol=1e-10, atol=1e-10, err_msg=format)
        if format == "sql":
            assert_allclose(run_duckdb(out, rows)[:, 0], predicted(model, rows), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("flags", [[], ["--no-scale"]])
def test_a_linear_model_scores_raw_columns(tmp_path, out, flags):
    model, rows = load(train(tmp_path, "-C", "1", "--cv", "0", *flags)), new_offers()
    assert_exports_agree(model, rows, out)
    assert_exports_agree(model, rows.cast({"floor": pl.Float64}), out, ["sql"])
    assert_exports_agree(model, rows.with_columns(rows[SIZE].fill_null(-1e308)), out, ["onnx", "sql"])

    rows = rows.drop_nulls("select")  # An engine reads a gap as 0, and this column has no flag.
    offset = offset_in(export(model, out, "elasticsearch"))
    assert_allclose(run_elasticsearch(out, rows) - offset, predicted(model, rows), atol=1e-5)


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Int64, pl.Decimal(18, 2), pl.Float32])
def test_sql_computes_in_doubles_whatever_the_type_of_a_column(out, rng, dtype):
    rows = pl.DataFrame(rng.integers(0, [10**7, 1000, 3], (200, 3)), list("abc"))
    model = make_pipeline(StandardScaler(), PreferenceRegressor(tol=0.1)).fit(rows, rows["b"] + 100 * rows["c"])
    export(model, out, "sql")
    assert_allclose(run_duckdb(out, rows.cast(dtype))[:, 0], model.predict(rows), rtol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_model_in_onnx(tmp_path, out, kernel):
    model = load(train(tmp_path, "-C", "1", "--cv", "0", "--kernel", kernel))
    assert_exports_agree(model, new_offers(), out, ["onnx"])


def test_onnx_takes_the_same_side_at_every_split(trees, out):
    assert_exports_agree(trees, at_the_splits(trees, np.float64), out, ["onnx"])


@pytest.mark.parametrize(("written_for", "run_on"), [("missing", "missing"), ("right", "right"), ("right", "missing")])
def test_elasticsearch_takes_the_same_side_at_every_split_and_gives_no_negative_score(trees, out, written_for, run_on):
    rows = at_the_splits(trees, np.float32)
    offset = offset_in(export(trees, out, "elasticsearch", unmatched=written_for))
    scores = run_elasticsearch(out, rows, run_on)
    # Where training had no gap, a query that does not match was logged as 0.
    assert_allclose(scores - offset, predicted(trees, rows.with_columns(pl.col("select").fill_null(0))), atol=1e-5)
    assert scores.min() > 0 > predicted(trees, rows).min()
    assert json.loads(out.read_text())["model"]["name"] == "ranker"


def sparse_matches():
    """Most queries match nothing, which is logged as 0."""
    rng = np.random.default_rng(0)
    matches = rng.gamma(3, size=(400, 4)).round(2) * (rng.random((400, 4)) < 0.3)
    grades = np.digitize(matches.sum(axis=1) + rng.normal(size=400), [2, 5, 8])
    return pl.DataFrame(matches, list("abcd")), grades


@pytest.mark.parametrize("unmatched", ["zero", "right", "missing"])
def test_a_query_that_does_not_match_scores_as_the_0_that_was_logged(cli, out, unmatched):
    rows, grades = sparse_matches()
    rows.with_columns(grade=grades, query=QUERIES).write_csv("train.csv")
    cli("train rank train.csv --model trees --trees 10 --cv 0 -o model.plm")
    notes = cli(f"export model.plm --format elasticsearch --unmatched {unmatched} -o", out).err.splitlines()
    expected = load("model.plm").predict(rows) + offset_in(notes)
    served = rows.select(pl.all().replace(0, None))
    for version in ("zero", "right", "missing"):
        is_right = np.allclose(run_elasticsearch(out, served, version), expected, atol=1e-5)
        assert is_right == (version != "right" or unmatched == "right")
    assert any("not for OpenSearch 3.2 to 3.7" in note for note in notes) == (unmatched != "right")


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
@pytest.mark.parametrize("unmatched", ["zero", "right", "missing"])
def test_python_trees_take_a_query_that_does_not_match_for_0_too(out, steps, unmatched):
    rows, grades = sparse_matches()
    rows = rows.with_columns(a=(rows["b"] == 0) * (1 + rows["c"]))  # Here 0 is not where most rows are.
    model = make_pipeline(*steps, PreferenceRegressor(scorer=Trees(10))).fit(rows, grades)
    offset = offset_in(export(model, out, "elasticsearch", unmatched=unmatched, with_missing=[]))
    scores = run_elasticsearch(out, rows.select(pl.all().replace(0, None)), unmatched)
    assert_allclose(scores - offset, model.predict(rows), atol=1e-5)


def test_trees_for_the_plugin_are_refused_rather_than_written_wrong(trees, out, monkeypatch):
    monkeypatch.setattr("preflearn.exporters._elasticsearch._MAX_NODES", 100)
    in_python = PreferenceRegressor(scorer=Trees(2)).fit(X, GRADES)
    for model, options, message in [
        (trees, {}, "Say which you run, with `unmatched`.* right for OpenSearch 3.2 to 3.7"),
        (trees, {"unmatched": "3.5"}, "Say which you run"),
        (trees, {"unmatched": "zero"}, "tell a missing value from 0 in 'size"),
        (trees, {"unmatched": "right"}, "would exceed 100 nodes"),
        (trees, {"unmatched": "missing", "with_missing": []}, "Leave out with_missing"),
        (in_python, {"unmatched": "missing"}, "do not record which features had missing values"),
        (in_python, {"unmatched": "missing", "with_missing": ["age"]}, "names 'age', but the features are 'x0'"),
    ]:
        with pytest.raises(InputError, match=message):
            export(model, out, "elasticsearch", **options)
    assert not out.exists()


def test_the_engines_limits_are_told(trees, out):
    assert "Its trees need Solr 9.2 or newer." in export(trees, out, "solr")
    assert any("need onnxruntime 1.24" in note for note in export(trees, out, "onnx"))
    linear = InstanceRanker(tol=0.1).fit(StandardScaler().fit_transform(X), GRADES, QUERIES)
    assert any("negative score" in note for note in export(linear, out, "elasticsearch"))


def test_solr_thresholds_allow_for_its_slack(out):
    model = PreferenceRegressor(scorer=Trees(1)).fit(np.repeat([[2.0], [3.0]], 20, axis=0), np.repeat([0, 5], 20))
    export(model, out, "solr")
    root = json.loads(out.read_text())["params"]["trees"][0]["root"]
    assert np.float32(root["threshold"]) + np.float32(1e-6) == 2.5
    assert model.predict([[2.5]]) == model.predict([[2.0]]) != model.predict([[2.5000002]])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_an_average_in_onnx(out, is_sparse):
    members = [Linear(), OnColumns(Kernelized(), np.array([3, 0])), OnColumns(Trees(9), np.array([2, 1])), Trees(5)]
    rows = StandardScaler().fit_transform(X)
    model = PreferenceRegressor(scorer=Average([(one, "squared_hinge") for one in members]), random_state=0)
    model.fit(sparse.csr_array(rows) if is_sparse else rows, GRADES + 7)
    model.scorer_.weights[:] = [0.4, 0.3, 0.2, 0.1]  # So that each member counts.
    assert_exports_agree(model, rows, out, ["onnx"])
    with pytest.raises(InputError, match="solr cannot express an average of a linear model and a kernel model and"):
        export(model, out, "solr")


def test_python_trees_with_gaps_and_categories(out):
    rows = offers().with_columns(pl.col(PLACE).replace("it's", 'new "york"')).select(PLACE, SIZE, "floor", "select")
    model = PreferenceRegressor(scorer=Trees(30, categories=["floor"])).fit(rows, offers()["grade"])
    assert len(model.scorer_.forest.masks) > 10
    new = new_offers().select(rows.columns)
    new = new.with_columns(new[PLACE].scatter([10, 11], [" it's", 'NEW "York" ']))
    assert_exports_agree(model, pl.concat([rows, new]), out, ["onnx"])
    with pytest.raises(InputError, match="cannot split by a set of categories"):
        export(model, out, "solr")


@pytest.mark.parametrize("n_levels", [2, 33, 150])
def test_python_trees_on_many_categories(out, rng, n_levels):
    codes = rng.integers(n_levels, size=3000)
    rows = pl.DataFrame({"kind": codes.astype(str), "code": rng.permutation(codes) * 1.0})
    effects = rng.normal(size=n_levels)
    y = effects[codes] + effects[rows["code"].cast(int)]
    model = PreferenceRegressor(scorer=Trees(10, categories=["code"])).fit(rows, y)
    new = pl.DataFrame({"kind": ["new", None, "0", "1"], "code": [0, -1, None, 999.0]}, strict=False)
    assert_exports_agree(model, pl.concat([rows, new]), out, ["onnx"])


@pytest.mark.parametrize("unmatched", ["right", "missing"])
def test_python_trees_send_gaps_their_own_way(out, unmatched):
    rows = np.where(np.random.default_rng(0).random(X.shape) < 0.1 * GRADES[:, None], np.nan, X.round(3))
    model = InstanceRanker(scorer=Trees(15)).fit(rows, GRADES, QUERIES)
    forest = model.scorer_.forest
    values = neighbours(forest.threshold[(forest.feature == 1) & (np.abs(forest.threshold) < 1e30)], np.float32)
    rows = np.resize(rows, (len(values), 4))
    rows[:, 1] = values
    assert_exports_agree(model, rows, out, ["onnx"])
    names = list("abcd")
    offset = offset_in(
        export(model, out, "elasticsearch", feature_names=names, unmatched=unmatched, with_missing=names)
    )
    scores = run_elasticsearch(out, pl.DataFrame(rows, names).fill_nan(None), unmatched)
    assert_allclose(scores - offset, model.predict(rows), atol=1e-5)


def test_trees_without_a_split(out):
    with pytest.warns(UserWarning, match="No tree found a split"):
        model = PreferenceRegressor(scorer=Trees(3, min_leaf_rows=1000)).fit(X, GRADES)
    assert_exports_agree(model, X, out, ["onnx"])


@pytest.mark.parametrize("steps", [[], [StandardScaler()], [StandardScaler(with_mean=False)]])
def test_python_estimators_on_arrays_and_frames(out, steps):
    model, frame = make_pipeline(*steps, PreferenceRegressor(tol=0.1)), pl.DataFrame(X, list("abcd"))
    assert_exports_agree(model.fit(frame, GRADES), frame, out)
    assert_exports_agree(model.fit(X, GRADES), X, out, ["onnx"])
    export(model, out, "sql", feature_names=frame.columns)
    assert_allclose(run_sql(out, frame)[:, 0], model.predict(X))


def test_the_column_of_groups_is_no_input(out):
    frame = pl.DataFrame(X[:, [0, 3]], ["a", "b"]).insert_column(1, pl.Series("query", QUERIES))
    assert_exports_agree(InstanceRanker(group_column="query").fit(frame, GRADES), frame.drop("query"), out)


@pytest.mark.parametrize("density", [1, 0.02])
def test_svmlight_features_go_by_number_or_by_a_file_of_names(cli, tmp_path, out, rng, density):
    wide = rng.normal(3, 2, (400, 1200 if density < 1 else 6))
    wide *= rng.random(wide.shape) < density
    wide[:, 2], wide[::9, 4] = 0, np.nan
    write_svmlight(tmp_path / "train.txt", np.nan_to_num(wide, nan=77), GRADES, QUERIES)
    (tmp_path / "train.txt").write_text((tmp_path / "train.txt").read_text().replace(":77.0", ":NULL"))
    cli("train rank train.txt -C 0.01 --cv 0 -o model.plm")
    model = load("model.plm")
    assert model.encoder_.is_sparse_ == (density < 1)
    assert len(model.encoder_.gap_columns_) == 1
    assert_exports_agree(model, wide, out, ["onnx"])
    frame = pl.DataFrame(wide[:20], [str(number + 1) for number in range(wide.shape[1])]).fill_nan(None)
    assert_exports_agree(model, frame, out, ["json", "sql"])

    (tmp_path / "names.txt").write_text("".join(f"f{name}\r\n" for name in frame.columns), "utf-8-sig")
    cli("export model.plm --format sql --names names.txt -o", out)
    assert_allclose(run_sql(out, frame.rename(lambda name: f"f{name}"))[:, 0], model.predict(wide[:20]))
    (tmp_path / "names.txt").write_text("a\nb\n")
    cli("export model.plm --format sql --names names.txt -o", out, fails="Give each a name of its own")


def test_declared_categories_keep_their_case(cli, tmp_path, out, rng):
    levels = np.array(["ab", "AB", "NA", "na", "Other"])
    codes = rng.integers(5, size=200)
    pl.DataFrame({"kind": pl.Series(levels[codes], dtype=pl.Categorical), "target": codes}).write_parquet("a.parquet")
    cli("train regress a.parquet -C 1 --cv 0 -o model.plm")
    assert_exports_agree(load("model.plm"), pl.DataFrame({"kind": [*levels, "Ab", "Na", "other", " AB ", None]}), out)
    assert_exports_agree(load("model.plm"), pl.DataFrame({"kind": ["Na", "na"]}), out)


def test_a_value_that_means_a_gap_in_one_column(cli, out, rng):
    rows = pl.DataFrame(rng.choice([1.0, 2, 3, 50], (100, 3)), ["Age", "size", "target"])
    rows.write_csv("rows.csv")
    cli("train regress rows.csv --na age=50 -C 1 --cv 0 -o model.plm")
    assert_exports_agree(load("model.plm"), rows, out)


def test_dates_and_values_that_mean_a_gap(cli, tmp_path, out):
    days = [date(2020, 1, 1) + timedelta(int(grade)) for grade in offers()["grade"]]
    rows = offers().with_columns(pl.col(SIZE).fill_null(-999), day=pl.Series(days))
    model = load(train(tmp_path, "-C", "1", "--cv", "0", "--na", "-999", rows=rows))
    for format, run in RUN.items():
        assert "'day' as days since 1970" in cli(f"export model.plm --format {format} -o", out).err
        scores = run(out, rows.cast({"day": pl.Int32}))[:, 0]
        assert_allclose(scores, cli("predict model.plm train.csv").column("score"), atol=1e-4)
        assert_allclose(scores, model.predict(rows), atol=1e-9)


def answers(readout, scores):
    """Follow a readout's rule, and give what `predict` prints."""
    names = np.array(readout["scores"])
    best_first = [names[np.argsort(-row)] for row in scores]
    if "grades" in readout:
        steps = (scores[:, :, None] > np.array(readout["thresholds"])).sum(axis=2)
        columns = ["prediction"] if len(names) == 1 else [f"prediction_{name}" for name in names]
        return dict(zip(columns, np.array(readout["grades"])[steps].T.tolist(), strict=True))
    if "n_labels" in readout:
        return {"prediction": ["|".join(row[: readout["n_labels"]]) for row in best_first]}
    counts = (scores > readout.get("threshold", 0)).sum(axis=1)
    if "threshold" in readout:
        secondary = ["|".join(row[1:count]) for row, count in zip(best_first, counts, strict=True)]
        return {"primary": [row[0] for row in best_first], "secondary": secondary}
    if "above 0" in readout["rule"]:
        return {"prediction": ["|".join(row[:count]) for row, count in zip(best_first, counts, strict=True)]}
    return {str(name): [str(list(row).index(name) + 1) for row in best_first] for name in names}


@pytest.mark.parametrize("flags", ["-C 1", "--model trees --trees 8"])
@pytest.mark.parametrize(
    "task",
    [
        "ordinal --target word --order low,mid,high,top",
        "ordinal --target grade,reverse",
        "classify --target word",
        "multilabel --target tags",
        "layered --target word --secondary tags",
        "label-rank --target grade,reverse,middle",
    ],
)
def test_the_readout_gives_the_answers_of_predict(cli, tmp_path, out, task, flags):
    grades = offers()["grade"]
    rows = offers().with_columns(
        word=pl.Series(["low", "mid", "high", "top"])[grades],
        tags=pl.Series(["a", 'a|b"c', 'b"c|d', "d"])[grades],
        grade=grades + 1,
        reverse=5 - grades,
        middle=pl.lit(3),
    )
    train(tmp_path, *flags.split(), "--cv", "0", "--columns", "s*", rows=rows, task=task.split())
    expected = cli("predict model.plm train.csv")
    for format in ["onnx"] if "trees" in flags else RUN:
        cli(f"export model.plm --format {format} -o", out)
        readout = {
            "onnx": lambda: json.loads(onnx.load(out).metadata_props[0].value),
            "json": lambda: json.loads(out.read_text("utf-8"))["readout"],
            "sql": lambda: json.loads(out.read_text("utf-8").splitlines()[0].removeprefix("--")),
        }[format]()
        for name, column in answers(readout, RUN[format](out, rows)).items():
            assert_array_equal(column, expected.column(name, str))
    if "--order" not in task:
        cli("export model.plm --format solr -o", out, fails="holds one score per row")


@pytest.mark.parametrize(
    ("model", "format", "options", "message"),
    [
        (PreferenceRegressor(scorer=Trees(2)), "sql", {}, "sql cannot express trees. Use onnx"),
        (PreferenceRegressor(kernel="rbf"), "json", {}, "json cannot express a kernel model"),
        (PreferenceRegressor(kernel="rbf"), "elasticsearch", {}, "or train with `for_format='elasticsearch'`"),
        (PreferenceRegressor(kernel=lambda A, B: A @ B.T), "onnx", {}, "or your own, cannot be exported"),
        (make_pipeline(MinMaxScaler(), PreferenceRegressor()), "onnx", {}, "'MinMaxScaler' cannot be exported"),
        (preflearn.GPClassifier(), "onnx", {}, "GPClassifier cannot be exported. Train without `model='gp'`"),
        (preflearn.OrderedLogit(), "sql", {}, "own units"),
        (PreferenceRegressor(), "pmml", {}, "no format 'pmml'"),
        (PreferenceRegressor(), "solr", {"unmatched": "zero"}, "`unmatched` is for the format elasticsearch"),
        (PreferenceRegressor(), "sql", {"labels": ["a", "b"]}, "gives 1 score"),
        (PreferenceRegressor(), "sql", {"feature_names": list("aabc")}, "a name of its own"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(out, model, format, options, message):
    model.fit(StandardScaler().fit_transform(X[:60]), GRADES[:60])
    out.write_text("earlier")
    with pytest.raises(InputError, match=message):
        export(model, out, format, **options)
    assert out.read_text() == "earlier"


def test_the_command_refuses_text_and_its_own_input(cli):
    offers().write_csv("train.csv")
    cli("train rank train.csv -C 1 --cv 0 -o model.plm --text", PLACE)
    cli("export model.plm --format onnx -o model.onnx", fails="No format can read the text in")
    cli("export model.plm --format onnx -o model.plm", fails="also an input")
    cli("export model.plm --format onnx -o -", fails="not standard output")


def test_a_model_without_features_is_refused_with_a_remedy_that_suits_it(out):
    with pytest.raises(InputError, match=r"BradleyTerry cannot be exported: .* can\. Serve it in Python"):
        export(preflearn.BradleyTerry().fit([["a", "b"], ["b", "a"]]), out, "json")


def test_without_onnx_the_error_says_how_to_get_it(trees, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"pip install '\.\[onnx\]'"):
        export(trees, out, "onnx")


def test_no_module_can_hide_the_function():
    assert importlib.util.find_spec("preflearn.export") is None
    assert callable(preflearn.export)
