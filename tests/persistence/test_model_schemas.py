"""Schemas and migrations, tried on the stored files of format 1 and on the same models saved again."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import preflearn
from preflearn import InstanceRanker, load, save
from preflearn.io import FileError
from preflearn.persistence import _migrations, schemas
from preflearn.persistence._checks import floats, instance, list_of, record, text
from preflearn.persistence._stored import Stored

from estimator_cases import CASES
from models import library_cases
from tiny_encoder import write_encoder

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FOLDER = Path(__file__).parents[1] / "models" / "v1"
BUNDLED = {
    "library": "online-ranker-kernel online-ordinal-targets online-binary coding-own committee feature-names games "
    "kernel-precomputed kernel-sparse gp-ard neighbours recommender-ordinal",
    "commands": "rank rank-sparse",
}
FILES = [
    *(name for name in CASES if (FOLDER / f"{name}.plm").exists()),
    *(f"{bundle}/{name}" for bundle, names in BUNDLED.items() for name in names.split()),
]

# A model is whole without these.
MAY_BE_ABSENT = {"feature_names_in_", "coding_", "online_state_", "experience", "cholesky", "online", "search_"}
# These only report on the fit, or mark an unranked label by NaN.
MAY_BE_NAN = {"objective_", "duality_gap_", "log_likelihood_", "log_evidence_", "accuracies_", "ranks_"}
# Nothing else in a file tells how long these are.
MAY_BE_SHORTER = {"waiting_", "recent_", "ranks_", "coding_", "coding"}
# These hold ids and labels, which may be any value.
IDS = {"classes_", "order_", "items_", "users_"}
# Cut short, these are whole models of fewer items or classes.
STILL_WHOLE = {"Mallows": [("center_", "truncated")], "library/online-binary": [("classes_", "truncated")]}


def members_of(name):
    bundle, _, name = name.rpartition("/")
    path = zipfile.Path(FOLDER / f"{bundle}.zip", f"{name}.plm") if bundle else FOLDER / f"{name}.plm"
    return read_members(io.BytesIO(path.read_bytes()))


def read_members(source):
    with zipfile.ZipFile(source) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write_members(path, members, header=None):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | ({"header.json": json.dumps(header)} if header else {})).items():
            archive.writestr(name, content)
    return path


def attributes_in(node):
    """Yield each fitted attribute and each field of a stored state: its name, its holder and its key there."""
    if isinstance(node, dict) and node.get("class") in ("FittedLinear", "FittedKernel", "OnlineState"):
        yield from ((name, node["parameters"], name) for name in list(node["parameters"]))
    if isinstance(node, dict) and "fitted" in node:
        for name, value in list(node["fitted"].items()):
            yield name, node["fitted"], name
            if name in ("online_state_", "games_"):
                yield from fields_in(value)
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from attributes_in(child)


def fields_in(state):
    for entry in state["dict"]:
        yield entry[0], entry, 1
        if isinstance(entry[1], dict) and "dict" in entry[1]:
            yield from fields_in(entry[1])


def damaged(name, value, members):
    """Yield what was done, the new value, and the array that it refers to."""
    yield "mistyped", "text", None
    if isinstance(value, float) and name not in MAY_BE_NAN:
        yield "poisoned", {"float": "nan"}, None
    elif isinstance(value, list) and value and name not in MAY_BE_SHORTER:
        yield "truncated", value[:-1], None
    elif isinstance(value, dict) and "array" in value:
        array, new = np.load(io.BytesIO(members[value["array"]])), {"array": "new.npy"}
        if not array.size:
            return
        yield "truncated", new, array[:-1]
        if array.ndim == 2 and name not in MAY_BE_SHORTER:
            yield "narrowed", new, array[:, :-1]
        if array.dtype.kind in "if" and name not in MAY_BE_NAN | IDS:
            array.flat[-1] = np.nan if array.dtype.kind == "f" else -1
            yield "poisoned", new, array


def is_refused(path, members, header):
    try:
        load(write_members(path, members, header))
    except FileError:
        return True
    return False


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("file", FILES)
def test_damage_to_any_attribute_is_refused(file, is_saved_again, tmp_path):
    path = write_members(tmp_path / "model.plm", members_of(file))
    if is_saved_again:
        save(load(path), path)
    members = read_members(path)
    header, accepted = json.loads(members["header.json"]), []
    attributes = list(attributes_in(header["model"]))
    for name, holder, key in attributes:
        value = holder[key]
        for kind, holder[key], array in damaged(name, value, members):
            content = io.BytesIO()
            np.save(content, 0 if array is None else array)
            if not is_refused(path, members | {"new.npy": content.getvalue()}, header):
                accepted.append((name, kind))
        holder[key] = value
        if name not in MAY_BE_ABSENT:
            before = holder.copy()
            if isinstance(holder, dict):
                del holder[key]
            else:
                holder[0] = "renamed"
            if not is_refused(path, members, header):
                accepted.append((name, "dropped"))
            holder[key if isinstance(holder, dict) else 0] = before[key if isinstance(holder, dict) else 0]
    assert attributes
    assert not is_refused(path, members, header)
    assert accepted == STILL_WHOLE.get(file, [])


@pytest.mark.parametrize(
    ("file", "name", "change", "message"),
    [
        ("InstanceRanker", "coef_", None, "InstanceRanker.coef_ is missing"),
        ("InstanceRanker", "coef_", lambda coef: coef * np.nan, "coef holds NaN"),
        ("InstanceRanker", "coef_", lambda coef: coef[:1], r"coef has the shape \(1,\), which does not fit 2 features"),
        ("Recommender", "seen_items_", lambda items: items + 1, "seen_items_ holds the index 4"),
        ("library/kernel-precomputed", "support_", lambda rows: rows * 0 + 48, "support holds the index 48"),
    ],
)
def test_the_message_names_the_attribute(file, name, change, message, tmp_path):
    members, content = members_of(file), io.BytesIO()
    header = json.loads(members["header.json"])
    fitted = header["model"]["object"]["fitted"]
    if change is None:
        del fitted[name]
    else:
        np.save(content, change(np.load(io.BytesIO(members[fitted[name]["array"]]))))
        members[fitted[name]["array"]] = content.getvalue()
    with pytest.raises(FileError, match=message):
        load(write_members(tmp_path / "model.plm", members, header))


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    model = load(FOLDER / "BradleyTerry.plm")
    model.games_["first"] = model.games_["first"] + 1
    with pytest.raises(ValueError, match=r"not saved: BradleyTerry\.games_\.first holds the index 3"):
        save(model, tmp_path / "model.plm")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", library_cases.CASES)
def test_what_is_fitted_today_meets_its_schema(name, tmp_path, monkeypatch):
    if name == "embeddings":
        monkeypatch.chdir(tmp_path)
        write_encoder(tmp_path / library_cases.ENCODER)
    model = library_cases.CASES[name][0]()
    save(model, tmp_path / "model.plm")
    np.testing.assert_equal(library_cases.attributes(load(tmp_path / "model.plm")), library_cases.attributes(model))


def test_models_at_the_edge_of_their_schemas(tmp_path):
    X = np.eye(3)
    noted = InstanceRanker(single_group=True).fit(X, [0, 1, 2]).set_params(kernel="rbf")
    noted.note_ = "mine"
    for model in [
        noted,
        InstanceRanker(kernel="rbf").partial_fit(X, [0, 0, 0], [1, 1, 1]),
        preflearn.Committee().partial_fit(X, [0, 0, 0]),
        preflearn.MultiLabelClassifier().partial_fit(X, ["a", "a", "a"]),
        preflearn.MultiLabelClassifier().fit(X, [[0], [1], [1]]),
        preflearn.OrdinalRegressor([0, 1, 2, 3], shared_thresholds=False).fit(X, [1, 2, 2]),
        preflearn.OrdinalRegressor().fit(X, [[0, np.nan], [1, np.nan], [2, np.nan]]),
        preflearn.PreferenceRegressor().fit(X, [[0.0], [1], [2]]),
        preflearn.PreferenceClassifier(kernel="rbf", n_components=1).fit(X.astype(np.float32), [True, False, True]),
        preflearn.NeighborsLabelRanker().fit(X > 0, [[1, 2], [2, 1], [1, 2]]),
        preflearn.BradleyTerry().fit([((1, 2), (3, 4)), ((3, 4), (1, 2))]),
    ]:
        save(model, tmp_path / "model.plm")
        assert Stored.of(load(tmp_path / "model.plm")).fitted.keys() == Stored.of(model).fitted.keys()


def test_format_1_gets_the_first_preparation():
    encoder = load(FOLDER / "command_line.plm").encoder_
    assert (encoder.preparation_, encoder.vectorizers_["note"].preparation_) == (1, 1)


@dataclass(frozen=True)
class Weights:
    values: np.ndarray


def test_later_steps_can_nest_attributes_in_a_dataclass(monkeypatch, tmp_path):
    def nest(stored):
        fitted = dict(stored.fitted)
        fitted["weights_"] = Stored("Old", {"values": fitted.pop("idf_")}, {})
        return stored._replace(fitted=fitted)

    now, weights = _migrations.FORMAT_VERSION, record({"values": floats("terms")})
    vectorizer = record({"terms_": list_of(text, "terms"), "weights_": instance({"Weights": weights}, "terms")})
    expected = load(FOLDER / "TextVectorizer.plm").idf_
    monkeypatch.setitem(_migrations.MIGRATIONS, now, _migrations.Migration({"TextVectorizer": nest}))
    monkeypatch.setitem(
        _migrations.MIGRATIONS, now + 1, _migrations.Migration({"Old": lambda old: old._replace(name="Weights")})
    )
    monkeypatch.setattr(preflearn, "Weights", Weights, raising=False)
    monkeypatch.setitem(schemas.CLASSES, "Weights", schemas.Storable("preflearn", weights))
    monkeypatch.setitem(schemas.CLASSES, "TextVectorizer", schemas.Storable("preflearn.text", vectorizer))
    model = load(FOLDER / "TextVectorizer.plm")
    monkeypatch.setattr("preflearn.persistence._model_file.FORMAT_VERSION", now + 2)
    save(model, tmp_path / "model.plm")
    np.testing.assert_array_equal(load(tmp_path / "model.plm").weights_.values, expected)

    model.weights_ = Weights(expected[1:])
    with pytest.raises(ValueError, match=r"weights_\.values has the shape"):
        save(model, tmp_path / "model.plm")
    members = members_of("TextVectorizer")
    members["header.json"] = members["header.json"].replace(b"idf_", b"other_")
    with pytest.raises(FileError, match=r"TextVectorizer\.idf_ is missing"):
        load(write_members(tmp_path / "model.plm", members))
