"""A task and a scorer, behind scikit-learn's interface."""

from __future__ import annotations

import copy
import sys
import warnings
from contextlib import nullcontext
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn import distributed, risk, scorers
from preflearn._utils.errors import InputError
from preflearn._utils.progress import watching
from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, MatrixLike
from preflearn.distributed import by_partition, is_partitioned
from preflearn.estimators._attributes import OfScorer, show, shown
from preflearn.estimators._parameters import MarginParameters
from preflearn.losses import Loss, resolve_loss
from preflearn.preferences import Preferences
from preflearn.scorers import Fit, FittedScorer, Scorer
from preflearn.tasks import Readout, Targets, Task

LINEAR_SETTINGS = frozenset(
    "C coding n_codes solver tol max_iter warm_start kernel gamma degree coef0 n_components".split()
)
"""The parameters that only linear and kernel models take."""


class MarginMachine(MarginParameters):
    """A subclass names its task in `_task`, and spells out `fit` and its ways to predict."""

    coef_ = OfScorer()
    intercept_ = OfScorer()
    thresholds_ = OfScorer()
    coding_ = OfScorer()
    dual_coef_ = OfScorer()
    support_ = OfScorer()
    support_vectors_ = OfScorer()
    gamma_ = OfScorer()
    _warm: Any = None

    def _task(self) -> Task:
        raise NotImplementedError

    def _sample(self, sample: Sample) -> Sample:
        """Return the arguments of `fit` with nothing but features left in X."""
        return sample

    def _scorer_settings(self, targets: Any) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _scorer(self, targets: Any) -> Scorer:
        if self.scorer is not None:
            return self._given_scorer()
        kind = scorers.Linear if self.kernel == "linear" else scorers.Kernelized
        settings = self._scorer_settings(targets)
        return kind(**{field.name: settings[field.name] for field in fields(kind) if field.name in settings})

    def _given_scorer(self) -> Scorer:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in LINEAR_SETTINGS and (np.ndim(value) or value != field.default):
                raise InputError(f"{field.name} applies to linear and kernel models, not to this scorer. Drop one.")
        scorer = self.scorer if isinstance(self.scorer, Scorer) else scorers.Trees()
        return scorer.inheriting(n_jobs=self.n_jobs, random_state=self.random_state)

    def _loss(self, scorer: Scorer) -> Loss:
        loss = loss_setting(self, scorer)
        if loss == "hinge" and scorer.needs_smooth_loss:
            raise InputError('Trees need a smooth loss, which the hinge is not. Leave out `loss`, or use "logistic".')
        return resolve_loss(loss)

    def _fit(self, X: MatrixLike, y: Any, **options: Any) -> Self:
        start = self._warm if self.warm_start else None
        progress = watching(_print_progress) if self.verbose else nullcontext()
        with self._fitting(X if isinstance(X, distributed.Partitions) else y), progress:
            fit_sample = self._fit_on_cluster if self._stays_on_cluster(X) else self._fit_in_memory
            fit = fit_sample(Sample(X, y, options), start)
        if self.warm_start:
            self._warm = fit.start
        if fit.warning is not None:
            warnings.warn(fit.warning, stacklevel=3)
        return self

    def _fit_in_memory(self, sample: Sample, start: Any) -> Fit:
        sample, scorer, objective = self._supervise(sample)
        held_out = self._task().held_out(sample.y, check_random_state(self.random_state), **sample.options)
        fit = scorer.fit(sample.X, objective, start, held_out)
        self._finish(sample, fit)
        return fit

    def _finish(self, sample: Sample, fit: Fit) -> None:
        """Adopt a fit to this sample, and fit the task's readout to it."""
        self._adopt(fit)
        if fit.held_out is not None and self._task().readout_type is not Readout:
            scores = fit.held_out.scores + (self.scorer_.intercept - fit.scorer.intercept)
            self._fit_readout(sample.take(fit.held_out.rows, sample.X), scores)
        elif self._task().calibrates:
            self._fit_readout(sample, self.scorer_.scores(sample.X))

    def _stays_on_cluster(self, X: MatrixLike) -> bool:
        if not is_partitioned(X):
            return False
        try:
            check_cluster_settings(self)
        except InputError as error:
            if isinstance(X, distributed.Partitions) or not self._task().may_gather:
                raise
            warnings.warn(f"The rows are gathered into memory. {error}", stacklevel=4)
            return False
        return True

    def _fit_on_cluster(self, sample: Sample, start: Any) -> Fit:
        task = self._task()
        samples = distributed.partitions_of(sample, task)
        if not isinstance(sample.X, distributed.Partitions) or not sample.X.has_only_features:
            samples = [distributed.later(copy.copy(self)._sample)(one) for one in samples]
        samples, targets, n_rows = distributed.describe_partitions(samples, task)
        self._show_targets(targets)
        scorer = self._scorer(targets)
        data = distributed.Supervisor(task, targets, self.mapping, scorer.check, n_rows).supervise(samples)
        validate_data(self, data.first_row, skip_check_array=True)
        spaced = data.spaced_rows
        rng = check_random_state(self.random_state)
        held_out = None if spaced is None else task.held_out(spaced.y, rng, **spaced.options)
        fit = scorer.fit_on_cluster_holding_out(data, self._loss(scorer), start, held_out)
        if spaced is None:
            self._adopt(fit)
        else:
            self._finish(spaced, fit)
        return fit

    def _partial_fit(self, X: MatrixLike, y: Any, **options: Any) -> Self:
        with self._fitting(y, afresh=False):
            task = self._task()
            previous = None
            if self.__sklearn_is_fitted__():
                previous = Fit(self.scorer_, self.n_iter_)
                readout = shown(self, task.readout_type)
            sample = self._sample(Sample(X, y, options))
            known = None if previous is None else shown(self, task.targets_type)
            targets = task.describe(sample.y, known, **sample.options)
            sample, scorer, objective = self._objective(sample, targets, reset=previous is None)
            self._adopt(scorer.partial_fit(sample.X, objective, previous))
            if previous is not None:
                show(self, readout.moved(previous.scorer.thresholds, self.thresholds_))
        return self

    def _supervise(self, sample: Sample) -> tuple[Sample, Scorer, risk.Objective]:
        """Take a sample as all the rows that there are."""
        task = self._task()
        sample = self._sample(sample)
        return self._objective(sample, task.merge([task.describe(sample.y, **sample.options)]), reset=True)

    def _objective(self, sample: Sample, targets: Targets, *, reset: bool) -> tuple[Sample, Scorer, risk.Objective]:
        """Check the features, and turn the targets into preferences."""
        scorer = self._scorer(targets)
        X = scorer.check(sample.X)
        validate_data(self, sample.X, reset=reset, skip_check_array=True)
        objective = risk.Objective(self._preferences(sample, targets), self._loss(scorer))
        self._show_targets(targets)
        return replace(sample, X=X), scorer, objective

    def _preferences(self, sample: Sample, targets: Any) -> Preferences:
        preferences = self._task().preferences(sample.y, targets, **sample.options)
        return preferences if self.mapping is None else preferences.mapped(self.mapping)

    def _show_targets(self, targets: Any) -> None:
        show(self, targets)

    def _adopt(self, fit: Fit) -> None:
        task = self._task()
        self.scorer_: FittedScorer = fit.scorer
        self.objective_ = fit.objective
        self.duality_gap_ = fit.duality_gap
        self.n_iter_ = fit.n_iter
        show(self, task.plain_readout(self.thresholds_, shown(self, task.targets_type)))

    def _fit_readout(self, sample: Sample, scores: Floats) -> None:
        task = self._task()
        show(self, task.readout(scores, self.thresholds_, sample.y, shown(self, task.targets_type), **sample.options))

    def _features(self, X: MatrixLike) -> Any:
        """Check new rows against those of the fit."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        checked = self.scorer_.check(X)
        # Where there are no names to compare, scikit-learn's check is slow for what it does.
        is_plain = type(X) is np.ndarray or sparse.issparse(X)
        if not is_plain or X.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        return checked

    def _scores(self, X: MatrixLike) -> Floats:
        """Return scores of shape (n_rows, n_labels), computed even for a Dask X."""
        return np.asarray(self._scores_by_partition(X))

    @by_partition
    def _scores_by_partition(self, X: MatrixLike) -> Floats:
        features = self._features(X)
        return self.scorer_.scores(features)

    def _predict(self, X: MatrixLike) -> Any:
        task = self._task()
        scores = self._scores(X)
        return task.predict(scores, self.thresholds_, shown(self, task.targets_type), shown(self, task.readout_type))

    def __sklearn_is_fitted__(self) -> bool:
        return "scorer_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.scorer == "trees" or isinstance(self.scorer, scorers.Trees)
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.target_tags.required = True
        return tags


def loss_setting(machine: MarginMachine, scorer: Scorer | None = None) -> str | Loss:
    """Return the machine's `loss`, or the name that "auto" stands for with this scorer, by default its own."""
    if machine.loss != "auto":
        return machine.loss
    if scorer is None and machine.scorer is not None:
        scorer = machine._given_scorer()
    return machine._task().smooth_loss if scorer is not None and scorer.needs_smooth_loss else "hinge"


def label_scores(machine: MarginMachine, X: MatrixLike) -> Floats:
    """Return a column of scores per label, whatever shape the task gives them in."""
    return machine._scores(X)


def fit_partitions(machine: MarginMachine, partitions: distributed.Partitions) -> MarginMachine:
    """Fit to delayed samples, which hold y and the options of `fit` beside X."""
    return machine._fit(partitions, None)


def check_cluster_settings(machine: MarginMachine) -> None:
    """Refuse early what a cluster cannot run."""
    scorer: Scorer = scorers.Kernelized(kernel=machine.kernel, solver=machine.solver)
    if machine.scorer is not None:
        scorer = machine._given_scorer()
    loss = machine._loss(scorer)
    machine._task().check_partitions(machine.mapping, loss)
    scorer.check_cluster(loss)


def _print_progress(activity: str, done: float, detail: str) -> None:
    print(f"{activity} {done:4.0%} {detail}", file=sys.stderr)
