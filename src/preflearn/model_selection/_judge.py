"""Score a model of each fold on the rows that it has not seen."""

import copy
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, Ints
from preflearn.estimators import CrossValidation
from preflearn.model_selection._folds import compares_pairs
from preflearn.model_selection._scoring import HeldOutScore, mean_score
from preflearn.scorers import FittedScorer

_PARTS = 20  # The held-out groups are measured in about this many, to tell a lead from noise.
_FEWEST_BLOCKS = 3
_BLOCKS_OF_FEW_FOLDS = 4


class HeldOutFold(NamedTuple):
    validation: CrossValidation
    number: int
    units: Ints
    """A number from 0 for each held-out target, shared by those that must stay together."""

    def cut(self, n_pieces: int) -> list[Ints]:
        """Return the positions among the held-out targets of pieces that cut no unit."""
        piece = self.units % n_pieces
        return [np.flatnonzero(piece == number) for number in range(piece.max() + 1)]


class Prediction(NamedTuple):
    """What one fold's model makes of its held-out rows."""

    fitted: FittedScorer
    scores: Floats
    machine: Any
    sample: Sample
    """What to hand the machine to measure it."""
    score: float


class Marks(NamedTuple):
    """How a model did. A block is a fold, or where folds are few a piece of one."""

    score: float
    by_block: Floats
    reported: Floats
    """By block too, in the metric that the user is told."""


class Judge:
    """Measures by `score`, which chooses, and by `reported`. Each validation has a unit for each of its targets."""

    def __init__(
        self, validations: Sequence[CrossValidation], units: Sequence[Ints], score: HeldOutScore, reported: HeldOutScore
    ) -> None:
        self.validations = validations
        self.score = score
        self._reported = reported
        self.folds = [
            HeldOutFold(validation, number, np.unique(own_units[index], return_inverse=True)[1])
            for validation, own_units in zip(validations, units, strict=True)
            for number, index in enumerate(validation.held_out)
        ]

    def first(self, n_folds: int) -> "Judge":
        judge = copy.copy(self)
        judge.folds = self.folds[:n_folds]
        return judge

    @property
    def takes_turns(self) -> bool:
        """Whether the folds learn from each other's held-out targets, as those that go forward in time do not."""
        if len(self.validations) > 1 or len(self.folds) == 1:
            return len(self.folds) > 1
        splits = self.validations[0].splits
        return bool(np.isin(splits[-1][1], splits[0][0]).any())

    @property
    def blocks(self) -> list[tuple[int, Ints]]:
        """Each block's fold, and its positions among the targets that the fold holds out."""
        n_pieces = 1 if len(self.folds) >= _FEWEST_BLOCKS else _BLOCKS_OF_FEW_FOLDS // len(self.folds)
        return [(number, piece) for number, fold in enumerate(self.folds) for piece in fold.cut(n_pieces)]

    def predict(
        self, number: int, fitted: FittedScorer, settings: dict[str, Any], scores: Floats | None = None
    ) -> Prediction:
        """Try a model on one fold. Pass its `scores` there if they are known."""
        validation, own_number, _ = self.folds[number]
        if scores is None:
            scores = validation.held_out_scores(own_number, fitted)
        if self.score.may_use_probabilities or self._reported.may_use_probabilities:
            machine = validation.of_fold(own_number, fitted, settings)
            sample = validation.take(validation.held_out[own_number])
        else:
            machine, sample = validation.on_scores(own_number, fitted, settings, scores)
        return Prediction(fitted, scores, machine, sample, self.score(machine, sample))

    def predict_all(self, per_fold: Sequence[FittedScorer], settings: dict[str, Any]) -> list[Prediction]:
        return [self.predict(number, fitted, settings) for number, fitted in enumerate(per_fold)]

    def marks(self, predictions: Sequence[Prediction]) -> Marks:
        fold_scores = [prediction.score for prediction in predictions]
        blocks = [(predictions[number], piece) for number, piece in self.blocks]
        by_block = np.array([self._on(self.score, *block) for block in blocks])
        is_same = self._reported is self.score
        reported = by_block if is_same else np.array([self.reported_on(*block) for block in blocks])
        return Marks(mean_score(fold_scores), by_block, reported)

    def reported_on(self, prediction: Prediction, piece: Ints) -> float:
        return self._on(self._reported, prediction, piece)

    def by_part(self, predictions: Sequence[Prediction]) -> Floats:
        n_pieces = math.ceil(_PARTS / len(self.folds))
        return np.array(
            [
                self._on(self.score, prediction, piece)
                for fold, prediction in zip(self.folds, predictions, strict=True)
                for piece in fold.cut(n_pieces)
            ]
        )

    def _on(self, score: HeldOutScore, prediction: Prediction, piece: Ints) -> float:
        """A piece may be too small to have a score, and then gets NaN."""
        machine = prediction.machine
        sample = prediction.sample
        if score is self.score and len(piece) == np.shape(sample.y)[0]:
            return prediction.score
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return score(machine, sample.take(piece, sample.X if compares_pairs(machine) else None))
        return np.nan


def scores_for(machine: Any, scoring: Any, reported: Any) -> tuple[HeldOutScore, HeldOutScore]:
    score = HeldOutScore(machine, scoring)
    return score, score if reported is None or reported == scoring else HeldOutScore(machine, reported)


def standard_error(differences: Floats) -> float:
    known = differences[~np.isnan(differences)]
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else 0.0
