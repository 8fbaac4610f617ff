"""Python does what the command line does: the same answers and the same file, from any kind of table."""

import ast
import json
import pickle
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import preflearn
from preflearn import tables
from preflearn.tables import TableModel

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows the model is not shown")

TREES = np.array(["oak", "elm", "fir"])
SIZE = 72


class Case(NamedTuple):
    problem: tables.Problem
    flags: str
    columns: list[str]
    options: dict[str, Any] = {"hyperparameters": tables.Hyperparameters(C=0.1), "cv": 2}  # noqa: RUF012
    shared_flags: str = "-C 0.1 --cv 2"


_FEATURES = ["name", "height", "age", "soil"]
CASES = {
    "rank": Case(
        tables.Rank(target="stars", group="plot", id="name"),
        "--target stars --group plot --id name",
        [*_FEATURES, "stars", "plot"],
    ),
    "select": Case(
        tables.Select(target="kept", group="plot", id="name"),
        "--target kept --group plot --id name",
        [*_FEATURES, "kept", "plot"],
    ),
    "pairs": Case(
        tables.Pairs(first="one", second="other", target="won", id="name"),
        "--first one --second other --target won --id name",
        ["one", "other", "won"],
    ),
    "label-rank": Case(tables.LabelRank(target="oak,elm,fir"), "--target oak,elm,fir", [*_FEATURES, *TREES]),
    "classify": Case(tables.Classify(target="best"), "--target best", [*_FEATURES, "best"]),
    "multilabel": Case(tables.MultiLabel(target="tags"), "--target tags", [*_FEATURES, "tags"]),
    "ordinal": Case(
        tables.Ordinal(target="health", order="poor,fair,good"),
        "--target health --order poor,fair,good",
        [*_FEATURES, "health"],
    ),
    "regress": Case(tables.Regress(target="growth"), "--target growth", [*_FEATURES, "growth"]),
    "layered": Case(
        tables.Layered(target="best", secondary="next"), "--target best --secondary next", [*_FEATURES, "best", "next"]
    ),
    "recommend": Case(
        tables.Recommend(user="plot", item="seed", target="stars"),
        "--user plot --item seed --target stars",
        ["plot", "seed", "stars"],
        {},
        "",
    ),
    "choice": Case(
        tables.Choice(target="kept", group="plot"), "--target kept --group plot", ["height", "kept", "plot"], {}, ""
    ),
    "ordered-logit": Case(
        tables.OddsRatios(target="stars", id="name"), "--target stars --id name", [*_FEATURES, "stars"], {}, ""
    ),
}
KINDS_OF_DATA = {"polars": pl.read_csv, "pandas": pd.read_csv, "dicts": lambda path: pl.read_csv(path).to_dicts()}


def forest(seed):
    """Return rows with a target for every task."""
    rng = np.random.default_rng(seed)
    rows = np.arange(SIZE)
    X = rng.normal(size=(SIZE, 2)).round(2)
    utility = X @ [[1, -1, 0], [0.5, 0.5, -1]] + rng.normal(scale=0.6, size=(SIZE, 3))
    growth = utility[:, 0]
    order = np.argsort(-utility)
    grade = np.digitize(growth, [-0.5, 0.5])
    rival = (rows + rng.integers(1, SIZE, SIZE)) % SIZE
    names = np.array([f"tree {seed}-{row}" for row in rows])
    columns = {
        "name": names,
        "height": X[:, 0],
        "age": X[:, 1],
        "soil": rng.choice(["clay", "sand", "peat"], SIZE),
        "plot": rows // 4,
        "seed": np.concatenate([rng.permutation(12)[:4] for _ in range(SIZE // 4)]),
        "growth": growth.round(2),
        "stars": 1 + grade,
        "health": np.array(["poor", "fair", "good"])[grade],
        "kept": growth.reshape(-1, 4).argmax(axis=1).repeat(4) == rows % 4,
        "best": TREES[order[:, 0]],
        "next": TREES[order[:, 1]],
        "tags": ["|".join(TREES[row >= min(0, row.max())]) for row in utility],
        "one": names,
        "other": names[rival],
        "won": 1 * (growth > growth[rival]),
    }
    return pl.DataFrame(columns | dict(zip(TREES.tolist(), 1 + order.argsort().T, strict=True)))


class Files(NamedTuple):
    train: Path
    test: Path
    train_items: Path | None
    test_items: Path | None

    @property
    def new(self):
        return self.test_items or self.test


def write(task, folder):
    paths = []
    for columns, suffix in ((CASES[task].columns, ""), (_FEATURES, "-items")):
        for seed, part in enumerate(("train", "test")):
            paths.append(folder / f"{part}{suffix}.csv")
            forest(seed).select(columns).write_csv(paths[-1])
    return Files(*paths) if task == "pairs" else Files(*paths[:2], None, None)


def items_flag(path):
    return f"--items {path.name}" if path else ""


def train_command(task, files):
    case = CASES[task]
    return f"train {task} train.csv {case.flags} {case.shared_flags} {items_flag(files.train_items)} -o command.plm"


def unfitted(task):
    return TableModel(CASES[task].problem, **CASES[task].options)


def stored_arrays(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith(".json")}


def stored_description(path):
    with zipfile.ZipFile(path) as archive:
        return [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")]


@pytest.fixture(scope="module", params=CASES)
def trained(request, tmp_path_factory):
    files = write(request.param, tmp_path_factory.mktemp("forest"))
    return request.param, unfitted(request.param).fit(files.train, items=files.train_items), files


def test_every_task_has_a_case():
    assert set(CASES) == set(tables.problems_by_task()) - {"leaderboard", "races"}


def test_python_gives_the_answers_and_the_file_of_the_command_line(cli, tmp_path, trained):
    task, model, _ = trained
    files = write(task, tmp_path)
    cli(train_command(task, files))
    preflearn.save(model, "python.plm")
    assert stored_description("python.plm") == stored_description("command.plm")
    assert stored_arrays("python.plm") == stored_arrays("command.plm")

    cli(f"predict command.plm {files.new.name} -o answers.parquet")
    assert_frame_equal(model.predict_table(files.new), pl.read_parquet("answers.parquet"), check_exact=True)
    printed = cli(f"evaluate command.plm test.csv --json {items_flag(files.test_items)}").out
    assert json.loads(printed) == model.evaluate(files.test, items=files.test_items).to_dict()
    assert json.loads(cli("inspect command.plm --json").out) == json.loads(json.dumps(model.inspect().to_dict()))


@pytest.mark.parametrize("kind", KINDS_OF_DATA)
def test_any_kind_of_table_gives_one_model(trained, kind):
    task, of_a_path, files = trained

    def read(path):
        return path and KINDS_OF_DATA[kind](path)

    model = unfitted(task).fit(read(files.train), items=read(files.train_items))
    assert model.held_out_ == of_a_path.held_out_
    assert model.held_out_ is not None

    answers = model.predict_table(read(files.new))
    assert isinstance(answers, pd.DataFrame if kind == "pandas" else pl.DataFrame)
    answers = pl.DataFrame(answers.to_dict("list")) if kind == "pandas" else answers
    expected = of_a_path.predict_table(files.new)
    # A file's ids are text, and a frame's integers stay so.
    as_text = {
        name: pl.String for name in answers.select(pl.col(pl.Int64)).columns if expected[name].dtype == pl.String
    }
    assert_frame_equal(answers.cast(as_text), expected, check_dtypes=kind != "pandas")
    np.testing.assert_array_equal(model.predict(read(files.new)), of_a_path.predict(files.new))
    found = model.evaluate(read(files.test), items=read(files.test_items))
    assert found.metrics == pytest.approx(of_a_path.evaluate(files.test, items=files.test_items).metrics)


def test_a_model_is_whole_after_pickling_and_after_saving_twice(trained, tmp_path):
    _, model, files = trained
    preflearn.save(model, tmp_path / "once.plm")
    preflearn.save(preflearn.load(tmp_path / "once.plm"), tmp_path / "twice.plm")
    metrics = model.evaluate(files.test, items=files.test_items).metrics
    for copy in (pickle.loads(pickle.dumps(model)), preflearn.load(tmp_path / "twice.plm")):
        assert_frame_equal(copy.predict_table(files.new), model.predict_table(files.new), check_exact=True)
        assert copy.evaluate(files.test, items=files.test_items).metrics == metrics
        assert copy.summary() == model.summary()


def test_retraining_is_fitting_a_clone_to_the_new_rows(cli, tmp_path, trained):
    task, model, _ = trained
    files = write(task, tmp_path)
    preflearn.save(model, "model.plm")
    copy = clone(preflearn.load("model.plm"))
    assert copy.get_params() == unfitted(task).get_params()
    with pytest.raises(NotFittedError):
        copy.predict_table(files.new)

    cli(f"retrain model.plm test.csv {items_flag(files.test_items)} -o model.plm")
    expected = copy.fit(files.test, items=files.test_items).predict_table(files.new)
    assert_frame_equal(preflearn.load("model.plm").predict_table(files.new), expected, check_exact=True)
    assert not expected.equals(model.predict_table(files.new))


def test_several_threads_get_the_answers_that_one_gets(trained):
    _, model, files = trained
    rows = pl.read_csv(files.new).to_dicts()
    requests = [rows[start : start + 4] for start in range(0, SIZE, 4)]
    expected = [model.predict_table(request) for request in requests]
    fresh = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(6) as pool:
        for found, wanted in zip(pool.map(fresh.predict_table, requests), expected, strict=True):
            assert_frame_equal(found, wanted, check_exact=True)


def test_the_defaults_are_those_of_the_command_line(cli, tmp_path):
    files = write("select", tmp_path)
    cli(f"train select train.csv {CASES['select'].flags} --cv 2 -o command.plm")
    model = TableModel(CASES["select"].problem, cv=2).fit(["train.csv"])
    assert len(model.compared_kinds()) > 1
    preflearn.save(model, "python.plm")
    assert stored_description("python.plm") == stored_description("command.plm")
    assert_frame_equal(preflearn.load("command.plm").predict_table(files.new), model.predict_table(files.new))


def test_a_notebook_shows_the_summary(trained):
    task, model, _ = trained
    page = model._repr_mimebundle_()["text/html"]
    assert f"Trained for the task {task} on {SIZE} rows" in page
    assert f"{model.held_out_.score:.3f}" in page
    assert type(model.problem).__name__ in clone(model)._repr_mimebundle_()["text/html"]


def test_a_notebook_shows_a_columns_name_as_text():
    rows = forest(0).select("growth", pl.col("height").alias("<b>height</b>"))
    page = unfitted("regress").fit(rows)._repr_html_()
    assert "&lt;b&gt;height&lt;/b&gt;" in page
    assert "<b>" not in page


def test_answers_for_a_pandas_frame_keep_its_index():
    rows = pd.DataFrame(forest(0).select("height", "growth").to_dict(as_series=False), index=np.arange(SIZE)[::-1] * 2)
    model = unfitted("regress").fit(rows)
    np.testing.assert_array_equal(rows.join(model.predict_table(rows))["prediction"], model.predict(rows))


def test_no_message_below_the_command_line_names_a_flag():
    package = Path(preflearn.__file__).parent
    flag = re.compile(r"(?:^|[\s(])(--[a-z][a-z-]+|-[Cok])(?![\w:-])")
    found = []
    for path in package.rglob("*.py"):
        if "cli" in path.relative_to(package).parts:
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found += [f"{path.name}:{node.lineno} {name}" for name in flag.findall(node.value)]
    assert found == []
