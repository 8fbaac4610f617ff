import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn import PreferenceClassifier, save
from preflearn.io import read_svmlight

NAMES = np.array(["art", "law", "sea"])


@pytest.fixture
def rows(cli, rng):
    X = rng.normal(size=(90, 3)).round(3)
    best = (-X).argsort()
    frame = pl.DataFrame(
        {
            "id": [f"{row}.10" for row in range(90)],
            **dict(zip(("x", "y", "z"), X.T, strict=True)),
            **dict(zip(("L1", "L2", "L3"), best.argsort().T + 1, strict=True)),
            "ordering": [">".join(NAMES[row]) for row in best],
            "first": NAMES[best[:, 0]],
            "two": ["|".join(NAMES[row[:2]]) for row in best],
            "tags": ["|".join(NAMES[row > 0]) for row in X],
            "others": ["|".join(NAMES[(row > 0) & (row < row.max())]) for row in X],
            "is_art": np.where(X[:, 0] > 0, "Yes", "no"),
            "is_law": X[:, 1] > 0,
            "size": np.array(["small", "Medium", "large"])[np.digitize(X[:, 0], [-0.5, 0.5])],
            "stars": np.digitize(X[:, 1], [-0.5, 0.5]) + 1,
            "price": 1000 + 100 * X[:, 0],
        }
    )

    def write(*targets):
        frame.select("id", "x", "y", "z", *targets).write_csv("rows.csv")
        frame.select("z", "y", "x", "id").write_csv("new.csv")
        return frame

    return write


@pytest.mark.parametrize(
    ("command", "targets", "metric", "columns"),
    [
        ("label-rank", "L1 L2 L3", "kendall_tau", "L1 L2 L3"),
        ("label-rank --target L* --coding one_vs_one", "L1 L2 L3", "spearman_rho", "L1 L2 L3"),
        ("label-rank --target ordering", "ordering", "kendall_tau", "art law sea"),
        ("label-rank --target tags", "tags", "average_precision", "art law sea"),
        ("classify --target first --kernel rbf", "first", "accuracy", "prediction"),
        ("classify --target two", "two", "macro_f1", "prediction"),
        ("multilabel --target tags", "tags", "micro_f1", "prediction"),
        ("multilabel --target is_law,is_art", "is_art is_law", "micro_f1", "prediction"),
        (
            "ordinal --target size --order small,medium,large",
            "size",
            "accuracy",
            "prediction score p_small p_medium p_large",
        ),
        ("ordinal --target stars", "stars", "c_index", "prediction score p_1 p_2 p_3"),
        ("regress --target price", "price", "r2", "prediction"),
        ("layered --target first --secondary others", "first others", "layered_f1", "primary secondary"),
    ],
)
def test_each_task_trains_evaluates_and_predicts(cli, rows, command, targets, metric, columns):
    frame = rows(*targets.split())
    cli(f"train {command} rows.csv {'' if 'kernel' in command else '--model linear'} -o m.plm")
    assert json.loads(cli("evaluate m.plm rows.csv --json").out)["metrics"][metric] > 0.85
    predicted = cli("predict m.plm new.csv")
    assert list(predicted.rows[0]) == ["id", *columns.split()]
    assert predicted.column("id", str) == frame["id"].to_list()


def test_the_best_categories_with_their_reasons(cli):
    Path("docs.csv").write_text(
        "text,primary,secondary\nstars shine,sky,\ncells grow,life,\nstars and cells,sky,life\n"
    )
    cli("train layered docs.csv --text text -C 10 -o m.plm")
    found = cli("predict m.plm docs.csv --top 2 --explain 1")
    assert list(found.rows[0]) == ["row", "label", "score", "rank", "layer", "because"]
    assert found.column("label", str) == ["sky", "life", "life", "sky", "sky", "life"]
    assert found.rows[0]["because"].split()[0] in ("star", "shine")


def test_labels_that_training_never_saw_count_as_misses(cli):
    Path("train.csv").write_text("x,label\n0,a\n9,b\n")
    Path("test.csv").write_text("x,label\n0,a\n9,c\n")
    cli("train classify train.csv -C 10 -o m.plm")
    report = json.loads(cli("evaluate m.plm test.csv --json").out)
    assert (report["counts"]["unseen_labels"], report["metrics"]["accuracy"]) == (1, 0.5)


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("layered", "x,primary,secondary\n1,a,\n2,,b\n", "line 3: this row has no primary"),
        ("layered", "x,primary,secondary\n1,a|b,\n", "line 2: this row has several primary"),
        ("ordinal", "x,grade\n1,low\n2,high\n", "--order"),
        ("ordinal --order low,high", "x,grade\n1,low\n2,mid\n", "line 3: the grade 'mid' is not among"),
        ("classify", "x,label\n1,a\n2,a|b\n", "multilabel"),
        ("label-rank", "x,L1,L2\n1,0,1\n", "line 2: a rank is below 1"),
    ],
)
def test_a_bad_row_is_named(cli, command, content, message):
    Path("rows.csv").write_text(content)
    cli(f"train {command} rows.csv -o m.plm", fails=message)


def test_a_model_from_python_with_float_labels_meets_the_text_of_a_file(cli):
    Path("rows").write_text("1 0:1 1:1\n2 0:9 1:1\n")
    Path("short").write_text("1 1:1\n")
    rows = read_svmlight("rows")
    save(PreferenceClassifier().fit(rows.X, rows.y), "m.plm")
    assert cli("evaluate m.plm rows").column("value")[0] == 1
    assert "--index-base" in cli("predict m.plm short").err
    cli("train classify rows --ignore 1 -o m.plm", fails="not SVMlight features")


@pytest.mark.parametrize(
    "command",
    ["classify", "classify --model gp", "multilabel", "ordinal", "ordinal --order 1,2,3", "regress", "layered"],
)
def test_a_model_no_better_than_a_constant_says_so(cli, rng, command):
    label = rng.choice([1, 2, 3], 300, p=[0.15, 0.7, 0.15])
    for name, x in (("noise.csv", rng.normal(size=300)), ("signal.csv", label + 0.1 * rng.normal(size=300))):
        pl.DataFrame({"x": x, "label": label, "secondary": ""}).write_csv(name)
    for flags in [""] if "gp" in command else ["--model linear", "-C 1"]:
        assert "not shown to beat a constant" in cli(f"train {command} noise.csv -o m.plm {flags}").err
        assert "not shown to beat a constant" not in cli(f"train {command} signal.csv -o m.plm {flags}").err


def test_noisy_grades_are_tuned_with_a_smooth_loss_too(cli, rng):
    x = rng.normal(size=600)
    grade = np.searchsorted([-2, -0.9, 0.9, 2], 0.5 * x + rng.logistic(size=600) * 0.7)
    pl.DataFrame({"x": x, "grade": grade}).write_csv("survey.csv")
    cli("train ordinal survey.csv --model linear -o both.plm")
    model = preflearn.load("both.plm").estimator_
    assert set(model.search_["loss"]) == {"hinge", "logistic"}
    assert model.loss == model.search_["loss"][model.search_["score"].arg_max()]
    cli("train ordinal survey.csv --model linear --loss hinge -o one.plm")
    assert set(preflearn.load("one.plm").estimator_.search_["loss"]) == {"hinge"}
