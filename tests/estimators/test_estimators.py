"""What every estimator must do."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import preflearn

from estimator_cases import CASES, KEYWORDS, RANKS, X

NAMES = [name for name in CASES if hasattr(preflearn, name)]
WITH_FEATURES = [name for name in NAMES if CASES[name][0][0] is X]
SEEDED = [name for name in NAMES if "random_state" in getattr(preflearn, name)().get_params()]


@pytest.fixture(autouse=True, params=[False, True], ids=["plain", "routed"])
def _routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


def fitted(name, **settings):
    return getattr(preflearn, name)(**settings).fit(*CASES[name][0], **KEYWORDS.get(name, {}))


def result(name, model):
    return np.asarray(CASES[name][1](model))


def output(model, rows):
    return (model.predict if hasattr(model, "predict") else model.decision_function)(rows)


@pytest.mark.parametrize("name", NAMES)
def test_a_clone_has_the_settings_and_no_fit(name):
    twin = clone(model := fitted(name))
    assert twin.get_params() == model.get_params() == type(model)().get_params()
    with pytest.raises(NotFittedError):
        result(name, twin)


@pytest.mark.parametrize("name", NAMES)
def test_pickled_and_saved_models_are_the_same(name, tmp_path):
    preflearn.save(model := fitted(name), tmp_path / "model.plm")
    for twin in (pickle.loads(pickle.dumps(model)), preflearn.load(tmp_path / "model.plm")):
        assert twin.get_params() == model.get_params()
        np.testing.assert_array_equal(result(name, twin), result(name, model))


@pytest.mark.parametrize("name", NAMES)
def test_input_may_be_read_only_and_is_not_kept(name):
    arguments = copy.deepcopy(CASES[name][0])
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    for array in arrays:
        array.flags.writeable = False
    model = getattr(preflearn, name)().fit(*arguments, **KEYWORDS.get(name, {}))
    for array in arrays:
        array.flags.writeable = True
        array[...] = 0
    np.testing.assert_array_equal(result(name, model), result(name, fitted(name)))


@pytest.mark.parametrize("name", NAMES)
def test_a_refit_forgets_the_last_fit_and_a_refused_one_keeps_it(name):
    first, *others = arguments = CASES[name][0]
    model = getattr(preflearn, name)().fit(
        pd.DataFrame(X[::-1, :1], columns=["a"]) if first is X else first[::-1], *others, **KEYWORDS.get(name, {})
    )
    assert vars(model.fit(*arguments, **KEYWORDS.get(name, {}))).keys() == vars(fitted(name)).keys()
    with pytest.raises(ValueError):  # noqa: PT011
        model.fit(first[:0], *others, **KEYWORDS.get(name, {}))
    np.testing.assert_array_equal(result(name, model), result(name, fitted(name)))


@pytest.mark.parametrize("name", NAMES)
def test_a_bad_setting_is_named(name):
    for setting in getattr(preflearn, name)().get_params():
        with pytest.raises(ValueError, match=setting):
            fitted(name, **{setting: object()})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", WITH_FEATURES)
def test_data_frames_are_matched_by_name(name, frame):
    table = frame({"a": X[:, 0], "b": X[:, 1]})
    model = getattr(preflearn, name)().fit(table, *CASES[name][0][1:])
    np.testing.assert_allclose(output(model, table), output(fitted(name), X), atol=1e-6)
    with pytest.raises(ValueError, match="feature names"):
        output(model, table[["b", "a"]])


@pytest.mark.parametrize("name", WITH_FEATURES)
def test_sparse_input_gives_the_dense_result_or_is_refused(name):
    model, rows, others = getattr(preflearn, name)(), sparse.csr_matrix(X), CASES[name][0][1:]
    if not model.__sklearn_tags__().input_tags.sparse:
        with pytest.raises(TypeError, match="dense data is required"):
            model.fit(rows, *others)
        return
    settings = {"loss": "logistic", "tol": 1e-9} if hasattr(model, "loss") else {}  # It has one optimum.
    model.set_params(**settings).fit(rows, *others)
    np.testing.assert_allclose(output(model, rows), output(fitted(name, **settings), X), atol=0.05)


@pytest.mark.parametrize("name", WITH_FEATURES)
def test_bad_features_are_refused(name):
    model = fitted(name)
    with pytest.raises(ValueError, match="NaN"):
        output(model, X * np.nan)
    with pytest.raises(ValueError, match="expecting 2 features"):
        output(model, X[:, :1])
    with pytest.raises(ValueError, match="infinity"):
        model.fit(X + np.inf, *CASES[name][0][1:])


@pytest.mark.parametrize("name", WITH_FEATURES)
def test_a_pipeline_gives_what_its_steps_give(name):
    y, *groups = CASES[name][0][1:]
    options = {"groups": groups[0]} if groups else {}
    prefix = "" if get_config()["enable_metadata_routing"] else f"{name.lower()}__"
    pipeline = make_pipeline(StandardScaler(), getattr(preflearn, name)())
    pipeline.fit(X, y, **{prefix + option: value for option, value in options.items()})
    scaled = StandardScaler().fit_transform(X)
    np.testing.assert_allclose(
        output(pipeline, X), output(getattr(preflearn, name)().fit(scaled, y, **options), scaled)
    )


@pytest.mark.parametrize("name", [name for name in WITH_FEATURES if "LabelRanker" in name or "Layered" in name])
def test_tables_of_labels_cross_validate(name):
    Y = 3 - RANKS if name == "LayeredClassifier" else RANKS
    rows, Y = np.tile(X, (2, 1)), np.tile(Y, (2, 1))
    expected = getattr(preflearn, name)().fit(X, Y[:6]).score(X, Y[:6])
    assert cross_val_score(getattr(preflearn, name)(), rows, Y, cv=2, error_score="raise") == pytest.approx(expected)


@pytest.mark.parametrize("name", SEEDED)
def test_the_seed_settles_the_result(name):
    sampled = (
        {"kernel": "rbf", "n_components": 3, "C": 30},
        {"n_inducing": 3},
        {"n_segments": 2, "alpha": 0.1, "n_starts": 1},
        {},
    )
    settings = next(one for one in sampled if one.keys() <= getattr(preflearn, name)().get_params().keys())
    seeds = (1, 1, np.random.RandomState(1), np.random.RandomState(1), *range(2, 7))
    first, again, by_state, by_twin, *others = (
        result(name, fitted(name, random_state=seed, **settings)) for seed in seeds
    )
    np.testing.assert_array_equal(again, first)
    np.testing.assert_array_equal(by_twin, by_state)
    assert any(not np.array_equal(other, first) for other in others)


@pytest.mark.parametrize("name", NAMES)
def test_every_setting_is_documented(name):
    model = getattr(preflearn, name)
    listed = {word for line in inspect.getdoc(model).splitlines() for word in line.split(" : ")[0].split(", ")}
    assert model().get_params().keys() <= listed
