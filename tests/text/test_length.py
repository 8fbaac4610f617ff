"""A reward model, and the length of its texts."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from preflearn.tables import Pairs, TableModel

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows the model is not shown")
FILLER = ["Nothing more needs saying.", "Kind regards to everybody.", "Such is life, alas.", "Hope this helps a bit."]


@pytest.fixture
def pairs(rng):
    """Raters like long answers, and kind ones."""
    words = np.array([f"{a}{b}{c}" for a in "bdgk" for b in "aiou" for c in "lmnr"])
    sizes = rng.integers(1, 8, 600)
    is_kind = rng.integers(2, size=600)
    texts = np.array(
        [
            " ".join([f"Tea {' '.join(rng.choice(words, 4))}." for _ in range(size)])
            + (" Tea rudely.", " Tea gladly.")[kind]
            for size, kind in zip(sizes, is_kind, strict=True)
        ]
    ).reshape(-1, 2)
    appeal = (3 * np.log(sizes) + 1.5 * is_kind + rng.gumbel(size=600)).reshape(-1, 2)
    return pl.DataFrame(np.take_along_axis(texts, (-appeal).argsort(), axis=1), ["chosen", "rejected"])


def test_training_and_evaluation_say_how_far_length_decides(pairs):
    model = TableModel(Pairs(), model="linear").fit(pairs[:200])
    assert "of the pairs where the longer text won" in model.summary()
    test = pairs[200:]
    scores = np.column_stack([model.predict(column.to_list()) for column in test])
    lengths = test.select(pl.all().str.len_chars()).to_numpy()
    is_right = scores[:, 0] > scores[:, 1]
    is_longer = lengths[:, 0] > lengths[:, 1]
    expected = [is_right[is_longer].mean(), is_right[~is_longer].mean(), spearmanr(scores.ravel(), lengths.ravel())[0]]
    assert list(model.evaluate(test).to_dict()["length"].values()) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("padding", [" ".join(FILLER * 3), "blah " * 60, None])
def test_padding_turns_few_verdicts(pairs, padding):
    model = TableModel(Pairs(), model="linear").fit(pairs[:200])
    chosen, rejected = (column.to_list() for column in pairs[200:])
    padded = [f"{text} {padding or ' '.join([text] * 4)}" for text in rejected]
    was_right = model.predict(chosen) > model.predict(rejected)
    assert was_right.mean() > 0.75
    assert np.mean((model.predict(padded) > model.predict(chosen))[was_right]) < 0.2


def test_a_controlled_length_leaves_the_score_and_the_stated_accuracy(pairs):
    plain, controlled = (
        TableModel(Pairs(control_length=flag), model="linear").fit(pairs[:200]) for flag in (False, True)
    )
    before, after = (model.evaluate(pairs[200:]).to_dict() for model in (plain, controlled))
    assert (before["length"]["rank_correlation"] > 0.8, abs(after["length"]["rank_correlation"]) < 0.4) == (True, True)
    assert controlled.held_out_.score == pytest.approx(after["metrics"]["accuracy"], abs=0.12)
    kind, rude = controlled.predict(["Tea gladly.", "Tea bal dim gon. Tea rudely."])
    assert kind > rude
