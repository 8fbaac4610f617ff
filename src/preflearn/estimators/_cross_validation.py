"""A margin machine's task on one sample and on its folds, for a search to try scorers on."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from preflearn._utils.private_api import check_parameters, take_rows
from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.estimators._attributes import show, shown
from preflearn.estimators._margin_machine import MarginMachine, loss_setting
from preflearn.preferences import Preferences, among_rows, training_blocks
from preflearn.risk import Objective
from preflearn.scorers import CrossFit, Fit, FittedScorer, Fold, Scorer
from preflearn.tasks import Readout

Settings = dict[str, Any]
"""Parameters of the machine that leave its preferences as they are."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _KnownScores(FittedScorer):
    """Takes rows that hold their scores already."""

    def check(self, X: MatrixLike) -> Any:
        return X

    def scores(self, X: Floats) -> Floats:
        return X


class CrossValidation:
    """The features are checked, and the preferences built, once. A split numbers the training and held-out targets."""

    def __init__(self, machine: MarginMachine, sample: Sample, splits: Sequence[tuple[Ints, Ints]]) -> None:
        self.machine = clone(machine)
        self._given = sample
        check_parameters(self.machine)
        self._sample, _, objective = self.machine._supervise(sample)
        self._task = self.machine._task()
        self._preferences = objective.preferences
        self.X = self._sample.X
        training_blocks(self._preferences, self.X.shape[0])  # Or the folds would get the blame for having none.
        folds = [Fold(self.preferences_of(train), self.preferences_of(test)) for train, test in splits]
        self.folds = [fold for fold in folds if fold.is_usable]
        self.splits = [split for split, fold in zip(splits, folds, strict=True) if fold.is_usable]
        self._held_out_samples: dict[int, Sample] = {}
        self.smooth_loss = self._task.smooth_loss

    @property
    def held_out(self) -> list[Ints]:
        return [test for _, test in self.splits]

    def keep_one_fold(self) -> None:
        self.folds = self.folds[:1]
        self.splits = self.splits[:1]

    def scorer_and_objective(self, settings: Settings) -> tuple[Scorer, Objective]:
        machine = self._with(settings)
        scorer = machine._scorer(shown(machine, self._task.targets_type))
        return scorer, Objective(self._preferences, machine._loss(scorer))

    def loss_name(self, settings: Settings) -> str:
        return str(loss_setting(self._with(settings)))

    def take(self, index: Ints) -> Sample:
        """Return some of the targets with their rows, as the user gave them."""
        return self._given.take(index, None if self._task.has_target_per_row else self._given.X)

    def held_out_rows(self, number: int) -> Ints | slice:
        """Return the rows of X that a fold's held-out targets speak of."""
        return self.held_out[number] if self._task.has_target_per_row else slice(None)

    def held_out_scores(self, number: int, fitted: FittedScorer) -> Floats:
        return fitted.scores(take_rows(self.X, self.held_out[number]) if self._task.has_target_per_row else self.X)

    def on_scores(
        self, number: int, fitted: FittedScorer, settings: Settings, scores: Floats
    ) -> tuple[MarginMachine, Sample]:
        """Return a fold's machine and held-out sample with scores in place of features, to be measured many times."""
        machine = self._with(settings)
        machine._adopt(Fit(fitted))
        adopted = machine.scorer_
        scores = scores + (adopted.intercept - fitted.intercept)
        machine.scorer_ = _KnownScores(thresholds=adopted.thresholds, intercept=adopted.intercept)
        state = machine.__dict__
        state.pop("feature_names_in_", None)
        state["n_features_in_"] = scores.shape[1]
        state.update(dict.fromkeys({"group_column", "id_column"} & state.keys()))
        if number not in self._held_out_samples:
            self._held_out_samples[number] = self._given.take(self.held_out[number], scores)
        sample = replace(self._held_out_samples[number], X=scores)
        if self._task.readout_decides:
            machine._fit_readout(sample, scores)
        return machine, sample

    def of_fold(self, number: int, fitted: FittedScorer, settings: Settings) -> MarginMachine:
        """Return a fold's machine, with its probabilities."""
        machine = self._with(settings)
        machine._adopt(Fit(fitted))
        train, held_out = self.splits[number]
        if not self._task.has_target_per_row:  # Items get their own terms.
            machine._finish(replace(machine._sample(self.take(train)), X=self.X), Fit(fitted))
        elif self._task.readout_decides or machine._task().calibrates:
            rows = self.take(held_out if self._task.readout_decides else train)
            machine._fit_readout(rows, machine._scores(rows.X))
        return machine

    def of_folds(self, fitted: Sequence[FittedScorer], settings: Settings) -> list[MarginMachine]:
        """Return every fold's machine. A cut is fitted to held-out rows, so each takes the next fold's."""
        machines = [self.of_fold(number, scorer, settings) for number, scorer in enumerate(fitted)]
        if self._task.readout_decides:
            cuts = [(shown(machine, self._task.readout_type), machine.thresholds_) for machine in machines]
            for machine, (cut, thresholds) in zip(machines, cuts[1:] + cuts[:1], strict=True):
                show(machine, cut.moved(thresholds, machine.thresholds_))
        return machines

    def of_all(self, fitted: CrossFit, settings: Settings) -> MarginMachine:
        machine = self._with(settings)
        has_readout = self._task.readout_type is not Readout
        fit = fitted.with_held_out(self.X, self.folds) if has_readout else fitted.fit
        machine._finish(self._sample, fit)
        return machine

    def _with(self, settings: Settings) -> MarginMachine:
        machine = copy.copy(self.machine)
        vars(machine).update(settings)  # `set_params` would take longer than a small fit.
        return machine

    def preferences_of(self, index: Ints) -> Preferences:
        if not self._task.has_target_per_row:
            pairs = self.take(index)
            return self.machine._preferences(pairs, None)
        is_kept = np.zeros(self.X.shape[0], dtype=bool)
        is_kept[index] = True
        return among_rows(self._preferences, is_kept)
