import json
import zipfile

import numpy as np
import pytest
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process.kernels import Matern
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline

from preflearn import Committee, InstanceRanker, load, save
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


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(),
        preprocessing.KBinsDiscretizer(3, strategy="uniform"),
        preprocessing.OneHotEncoder(),
        preprocessing.PolynomialFeatures(),
        preprocessing.PowerTransformer(),
        preprocessing.QuantileTransformer(n_quantiles=5),
        preprocessing.SplineTransformer(),
        preprocessing.FunctionTransformer(np.tanh),
        SimpleImputer(add_indicator=True),
        KNNImputer(),
        PCA(2),
        SelectKBest(k=2),
        SelectKBest(f_regression, k=2),
        make_column_transformer((SimpleImputer(), [0]), remainder="passthrough"),
        make_column_transformer((preprocessing.RobustScaler(), make_column_selector("a|b"))),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_pipeline_with_foreign_steps(path, step):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abc"))
    model = make_pipeline(step, InstanceRanker(single_group=True, loss="squared_hinge")).fit(frame, Y)
    save(model, path)
    np.testing.assert_array_equal(load(path).predict(frame), model.predict(frame))


class OwnLoss(Hinge):
    pass


def test_the_advice_about_a_loss_works(path):
    model = make_pipeline(SimpleImputer(), InstanceRanker(loss=OwnLoss(), single_group=True)).fit(X, Y)
    with pytest.raises(ValueError, match=r"loss of the step 'instanceranker'.*\(instanceranker__loss=\"auto\"\)"):
        save(model, path)
    expected = model.predict(X)
    save(model.set_params(instanceranker__loss="auto"), path)
    np.testing.assert_array_equal(load(path).predict(X), expected)


def test_other_refusals_name_their_own_cause(path):
    own_step = make_pipeline(preprocessing.FunctionTransformer(lambda X: X), InstanceRanker(single_group=True))
    for model, message in [
        (own_step.fit(X, Y), "the step 'functiontransformer'.*lambda.*Replace that part"),
        (InstanceRanker(kernel=lambda A, B: A @ B.T).fit(X, Y, GROUPS), "kernel of this model.*a named kernel"),
        (Committee(InstanceRanker(loss=OwnLoss())).fit(X, Y, GROUPS), "estimator.loss of this model.*Fit with a loss"),
    ]:
        with pytest.raises(ValueError, match=message) as refusal:
            save(model, path)
        assert "set_params" not in str(refusal.value)


def test_a_second_fit_and_a_loaded_model_give_the_same_bytes(path):
    before = path.read_bytes()
    for model in (load(path), InstanceRanker().fit(X, Y, GROUPS)):
        save(model, path)
        assert path.read_bytes() == before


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
        (lambda header: header.update(format_version=99), "newer format version 99.*Upgrade"),
        (lambda header: header.update(format_version=0), "format_version must be a whole number"),
        (lambda header: header.update(job={"task": "rank"}), "job.settings is missing"),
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
