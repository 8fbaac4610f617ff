"""A margin machine's task on one sample and on its folds, for a search to try scorers on."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from preflearn._utils.private_api import check_parameters
from preflearn._utils.sample import Sample
from preflearn._utils.types import Ints
from preflearn.estimators._attributes import shown
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.preferences import Preferences, among_rows, training_blocks
from preflearn.risk import Objective
from preflearn.scorers import CrossFit, Fit, FittedScorer, Fold, Scorer
from preflearn.tasks import Readout

Settings = dict[str, Any]
"""Parameters of the machine that leave its preferences as they are."""


class CrossValidation:
    """The features are checked, and the preferences built, once. A split numbers the training and held-out targets."""

    def __init__(self, machine: MarginMachine, sample: Sample, splits: Sequence[tuple[Ints, Ints]]) -> None:
        self.machine, self._given = clone(machine), sample
        check_parameters(self.machine)
        self._sample, _, objective = self.machine._supervise(sample)
        self._task, self._preferences, self.X = self.machine._task(), objective.preferences, self._sample.X
        training_blocks(self._preferences, self.X.shape[0])  # Or the folds would get the blame for having none.
        folds = [Fold(self._part(train), self._part(test)) for train, test in splits]
        self.folds = [fold for fold in folds if fold.is_usable]
        self.splits = [split for split, fold in zip(splits, folds, strict=True) if fold.is_usable]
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

    def take(self, index: Ints) -> Sample:
        """Return some of the targets with their rows, as the user gave them."""
        return self._given.take(index, None if self._task.has_target_per_row else self._given.X)

    def of_fold(
        self, number: int, fitted: FittedScorer, settings: Settings, *, calibrate: bool = False
    ) -> MarginMachine:
        """Return a fold's machine. Probabilities take a fit of their own, so they are calibrated only on request."""
        machine = self._with(settings)
        machine._adopt(Fit(fitted))
        if self._task.readout_decides:
            rows = self.take(self.held_out[number])
            machine._fit_readout(rows, machine._scores(rows.X))
        elif calibrate and not self._task.has_target_per_row:  # Items get their own terms.
            machine._finish(replace(machine._sample(self.take(self.splits[number][0])), X=self.X), Fit(fitted))
        elif calibrate and machine._task().calibrates:
            rows = self.take(np.setdiff1d(np.arange(self.X.shape[0]), self.held_out[number]))
            machine._fit_readout(rows, machine._scores(rows.X))
        return machine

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

    def _part(self, index: Ints) -> Preferences:
        if not self._task.has_target_per_row:
            pairs = self.take(index)
            return self.machine._preferences(pairs, None)
        is_kept = np.zeros(self.X.shape[0], dtype=bool)
        is_kept[index] = True
        return among_rows(self._preferences, is_kept)
