import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from preflearn import Objective, Preferences
from preflearn.torch import _autograd_function, preference_loss

import naive

LAYERS = Preferences.from_layers([[2, 1, 0, 0], [0, 1, 1, 2], [0, 0, 2, 0]], scheme="ordinal", arcs="all")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", ["logistic", "hinge", "softmax"])
def test_gradients_by_scores_and_thresholds_pass_gradcheck(torch, rng, loss, mapping):
    inputs = [torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in ((3, 4), (1, 2))]
    assert torch.autograd.gradcheck(
        lambda scores, cuts: 3 * preference_loss(scores, LAYERS.mapped(mapping), loss, cuts), inputs
    )


def test_softmax_is_the_cross_entropy(torch, rng):
    y, scores = rng.integers(5, size=20), torch.tensor(rng.normal(size=(20, 5)), requires_grad=True)
    ours = preference_loss(scores, Preferences.from_label_sets(np.eye(5)[y]), "softmax")
    theirs = torch.nn.functional.cross_entropy(scores, torch.tensor(y), reduction="sum")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, scores), torch.autograd.grad(theirs, scores))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_tensors_keep_their_dtype(torch, dtype):
    scores = torch.ones(3, 4, dtype=getattr(torch, dtype), requires_grad=True)
    thresholds = torch.tensor([0.0, 1.0], requires_grad=True)
    value = preference_loss(scores, LAYERS, thresholds=thresholds)
    value.backward()
    assert (value.dtype, scores.grad.dtype, thresholds.grad.dtype) == (scores.dtype, scores.dtype, torch.float32)
    assert value.item() == pytest.approx(Objective(LAYERS)(np.ones((3, 4)), [0, 1]).value, rel=0.01)


def test_what_would_go_wrong_silently_is_refused(torch):
    pairs, scores = Preferences.from_grades(np.arange(1000) % 2), torch.zeros(1000, requires_grad=True)
    with pytest.raises(ValueError, match="tensor of floats"):
        preference_loss(np.zeros(1000), pairs)
    with pytest.raises(FloatingPointError, match="float16"):
        preference_loss(scores.half(), pairs)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(preference_loss(scores, pairs), scores, create_graph=True)


def test_without_pytorch_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    _autograd_function.cache_clear()
    with pytest.raises(ImportError, match="pip install torch"):
        preference_loss([0.0], LAYERS)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "torch"])
def test_the_examples_learn(library):
    pytest.importorskip(library)
    names = runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"with_{library}.py"))
    assert names["cost"] < 0.6 * names["cost_by_chance"]
