"""Models to export, rows that test their edges, and evaluators of the formats that share no code with the exporters."""

import json
import sqlite3
import warnings
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl

from preflearn.cli._app import run

SIZE, PLACE = 'size "m²"; --', "o'clock\\ place"
PLACES = ["Île de France", "it's", "a.b (c)", 'NEW "York"', "Ωμέγα"]


def offers(n_rows=400, seed=0):
    """Columns with awkward names, far from the standard scale, and with gaps that matter."""
    rng = np.random.default_rng(seed)
    size, price = rng.normal(50, 20, n_rows).round(1), rng.integers(-3, 4, n_rows) * 2.0 + 1
    tiny, place, floor = rng.normal(0, 1e-5, n_rows), rng.integers(6, size=n_rows), rng.integers(3, size=n_rows)
    has_gap = rng.random(n_rows) < 0.15
    merit = np.where(has_gap, 1.5, np.sin(size / 15)) + (price > 0) + 5e4 * tiny + place % 3 / 2 + floor % 2
    merit += rng.normal(0, 0.3, n_rows)
    return pl.DataFrame(
        {
            "group": np.arange(n_rows) // 10,
            "grade": np.digitize(merit, [1, 2, 3]),
            SIZE: pl.Series(np.where(has_gap, np.nan, size)).fill_nan(None),
            "select": price,
            "scores": tiny,
            PLACE: [[*PLACES, None][code] for code in place],
            "floor": floor,
        }
    )


def train(folder, *flags, rows=None, task=("rank", "--group", "group", "--target", "grade")):
    (offers() if rows is None else rows).write_csv(folder / "train.csv")
    arguments = [task[0], str(folder / "train.csv"), *task[1:], "--category", "floor", *flags]
    assert run(["train", *arguments, "-o", str(folder / "model.plm")]) == 0
    return folder / "model.plm"


def new_offers():
    """With new and respelt categories, and gaps where training had none."""
    rows = offers(120, seed=1).drop("group", "grade")
    spellings = ["unseen", " ÎLE  DE FRANCE ", "IT'S", "aXb (c)", "n/a", "", "ΩΜΈΓΑ"]
    return rows.with_columns(
        rows[PLACE].scatter(range(len(spellings)), spellings),
        rows["select"].scatter([3, 20], None),
        rows["floor"].scatter([4, 21], [9, None]),
    )


def at_the_splits(model, dtype):
    """Return rows with a value at each split of a command-line model's trees, or one or two floats from it."""
    encoder, forest, rows = model.encoder_, model.scorer_.forest, new_offers()
    parts = [rows]
    for feature, name in enumerate(encoder.kinds_):
        scaled = np.unique(forest.threshold[(forest.feature == feature) & (forest.left > 0)])
        raw = scaled * encoder.scales_[feature] + encoder.means_[feature]
        values = np.tile(neighbours(np.append(raw, raw.round(9)), dtype), 3)
        parts.append(rows.sample(len(values), with_replacement=True, seed=0).with_columns(pl.Series(name, values)))
    return pl.concat(parts)


def neighbours(values, dtype):
    """A float32 is given as the decimal that an engine logs for it."""
    steps = [np.asarray(values, dtype)]
    for _ in range(2):
        steps = [np.nextafter(steps[0], -np.inf), *steps, np.nextafter(steps[-1], np.inf)]
    return np.concatenate(steps).astype(str).astype(float)


def predicted(model, rows, method="predict"):
    with warnings.catch_warnings(action="ignore"):  # Of the unknown categories.
        return getattr(model, method)(rows)


def run_onnx(path, rows):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    if isinstance(rows, np.ndarray):
        return session.run(None, {"X": rows})[0]
    feed = {}
    for one in session.get_inputs():
        is_text = one.type == "tensor(string)"
        feed[one.name] = (rows[one.name].cast(pl.String).fill_null("") if is_text else rows[one.name] * 1.0).to_numpy()
    return session.run(None, feed)[0]


def run_sql(path, rows):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows.columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * rows.width)})", rows.rows())
        return np.array(database.execute(f"SELECT {path.read_text('utf-8')} FROM t").fetchall(), dtype=float)


def run_duckdb(path, rows):
    with duckdb.connect() as database:
        database.register("t", rows.to_arrow())
        return np.array(database.execute(f"SELECT {path.read_text('utf-8')} FROM t").fetchall(), dtype=float)


def run_json(path, rows):
    document = json.loads(path.read_text("utf-8"))

    def score(terms, row):
        total = terms["intercept"]
        for name, term in terms["numbers"].items():
            is_gap = row[name] is None or row[name] in document["gap_values"] + term.get("gap_values", [])
            total += term["gap"] if is_gap else term["weight"] * (row[name] - term["center"])
        for name, weights in terms["categories"].items():
            cell, exact = str(row[name]).strip(), document["exact_levels"].get(name, [])
            folded = {level: weight for level, weight in weights.items() if level not in exact}
            total += weights[cell] if cell in exact else folded.get(key_of(cell), 0)
        return total

    return np.array([[score(terms, row) for terms in document["scores"].values()] for row in rows.rows(named=True)])


def key_of(cell):
    return " ".join(str(cell).lower().split())


def engine_feature(name, row):
    """Return what the guide asks a search engine's feature to be, or None where it does not match."""
    if name in row:
        return row[name]
    if name.endswith(" is missing"):
        return 1.0 if row[name.removesuffix(" is missing")] is None else None
    column, level = name.split("=", 1)
    return 1.0 if key_of(row[column]) == level else None


def run_elasticsearch(path, rows, unmatched="missing"):
    """Follow the plugin's LinearRankerParser, XGBoostJsonParser and NaiveAdditiveDecisionTree, in float32.

    For trees, its versions start a feature at 0 or at NaN, and only the latest look at a split's `missing`.
    """
    model = json.loads(path.read_text())["model"]["model"]
    definition, f32 = json.loads(model["definition"]), np.float32

    def leaf(node, row):
        while "leaf" not in node:
            assert set(node) == {"nodeid", "depth", "split", "split_condition", "yes", "no", "missing", "children"}
            assert [child["nodeid"] for child in node["children"]] == [node["yes"], node["no"]]
            value = engine_feature(node["split"], row)
            if value is None:
                value = 0.0 if unmatched == "zero" else np.nan
            goes_left = f32(node["split_condition"]) > f32(value)
            if unmatched == "missing" and np.isnan(value):
                goes_left = node["missing"] == node["yes"]
            node = node["children"][0 if goes_left else 1]
        return f32(node["leaf"])

    def score(row):
        if model["type"] == "model/linear":
            return sum(f32(weight) * f32(engine_feature(name, row) or 0) for name, weight in definition.items())
        assert model["type"] == "model/xgboost+json"
        return sum(leaf(tree, row) for tree in definition)

    return np.array([score(row) for row in rows.rows(named=True)], dtype=float)


def offset_in(notes):
    """Return how far an engine's scores are said to lie above those of `predict`."""
    for words in (note.split() for note in notes if note.startswith("Its scores")):
        return float(words[7].rstrip(",")) * (-1 if words[6] == "minus" else 1)
    return 0.0
