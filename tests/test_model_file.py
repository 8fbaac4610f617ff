import json
import zipfile

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import Matern
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from preflearn import InstanceRanker, load, save
from preflearn.datasets import make_queries
from preflearn.losses import Hinge
from preflearn.persistence import _model_file

X, Y, GROUPS = make_queries(8, 8, 3)


@pytest.fixture
def path(tmp_path):
    save(InstanceRanker().fit(X, Y, GROUPS), tmp_path / "model.plm")
    return tmp_path / "model.plm"


def rewrite_header(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("settings", "features"),
    [
        ({"loss": Hinge(2.0), "C": np.float32(0.5), "warm_start": True}, X),
        ({"kernel": "rbf", "random_state": np.random.RandomState(0)}, sparse.csr_array(X)),
        ({"kernel": Matern(), "loss": "sigmoid"}, X),
    ],
)
def test_a_loaded_model_is_the_saved_one(path, settings, features):
    model = InstanceRanker(**settings).fit(features, Y, GROUPS)
    save(model, path)
    loaded = load(path)
    np.testing.assert_array_equal(loaded.predict(features), model.predict(features))
    assert (loaded.loss, loaded.C, loaded.duality_gap_) == (model.loss, model.C, model.duality_gap_)


def test_a_pipeline_with_foreign_steps(path):
    model = make_pipeline(StandardScaler(), InstanceRanker(single_group=True)).fit(X, Y)
    save(model, path)
    np.testing.assert_array_equal(load(path).predict(X), model.predict(X))


def test_code_is_never_stored_and_the_earlier_file_stays(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="holds no code"):
        save(InstanceRanker(kernel=lambda A, B: A @ B.T).fit(X, Y, GROUPS), path)
    with pytest.raises(NotFittedError):
        save(InstanceRanker(), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_earlier_file(path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(type(failure)):
        save(InstanceRanker(C=5).fit(X, Y, GROUPS), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_damage_gives_our_error_or_changes_nothing(path, rng):
    good, expected = path.read_bytes(), load(path).predict(X)
    messages = []
    for trial in range(300):
        damaged = bytearray(good if trial % 10 else good[: rng.integers(1, len(good))])
        damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(load(path).predict(X), expected)
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 150
    assert all(message.startswith(f"{path}: ") for message in messages)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format_version=2), "newer format version 2.*Upgrade"),
        (lambda header: header["model"]["object"].update({"class": "Popen"}), "does not know"),
        (lambda header: header["model"]["object"]["fitted"].update({"__class__": 1}), "no fitted attribute"),
        (lambda header: header.pop("model"), "damaged"),
    ],
)
def test_a_header_that_we_did_not_write(path, change, message):
    rewrite_header(path, change)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_model_that_unpacks_past_the_limit(path, monkeypatch):
    monkeypatch.setattr(_model_file, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(ValueError, match="past the limit"):
        load(path)
