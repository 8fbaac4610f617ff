"""Give a fitted estimator its probabilities, from models of the same kind and rows that those have not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.checks import as_vector, as_weights, check_pairs
from preflearn._utils.errors import InputError
from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats
from preflearn.estimators._classifier import PreferenceClassifier
from preflearn.estimators._committee import Committee
from preflearn.estimators._instance_ranker import InstanceRanker, split_ids
from preflearn.estimators._label_machine import LabelMachine
from preflearn.estimators._label_ranker import LabelRanker
from preflearn.estimators._layered import LayeredClassifier
from preflearn.estimators._multilabel import MultiLabelClassifier
from preflearn.estimators._object_ranker import ObjectRanker, leads_of
from preflearn.estimators._ordinal import OrdinalRegressor
from preflearn.metrics import Answers
from preflearn.targets import PRIMARY, Groups, check_layers
from preflearn.tasks import (
    Observed,
    SelectionChances,
    SigmoidChances,
    SoftmaxChances,
    as_class_array,
    class_table,
    is_label_sets,
)

HeldOut = Sequence[tuple[Any, Sample]]
_LABEL_MACHINES = (PreferenceClassifier, MultiLabelClassifier, LayeredClassifier, LabelRanker)


def fit_calibration(machine: Any, held_out: HeldOut) -> None:
    """Set `calibration_`, unless the machine has probabilities of its own, and `acceptance_`."""
    chances: Any = None
    if any("positions" in sample.options for _, sample in held_out):
        raise InputError("The chance of a click depends on where a result is shown. Calibrate on grades.")
    if isinstance(machine, InstanceRanker | Committee):
        chances, answers = _of_selections(held_out)
    elif isinstance(machine, ObjectRanker):
        chances, answers = _of_pairs(held_out)
    elif isinstance(machine, _LABEL_MACHINES):
        chances, answers = _of_labels(machine, held_out)
    elif (
        hasattr(machine, "predict_proba") and hasattr(machine, "classes_") and not getattr(machine, "target_shape_", ())
    ):
        answers = [_own_answers(*part) for part in held_out]
    else:
        raise InputError(f"A {type(machine).__name__} like this has no answer whose chance could be calibrated.")
    machine.acceptance_ = Answers.joined(answers).acceptance()
    if chances is not None:
        machine.calibration_ = chances


def refit_readout(machine: OrdinalRegressor, sample: Sample) -> None:
    """Fit a machine's own probabilities anew, to these rows."""
    machine._fit_readout(sample, machine._scores(sample.X))


def chance_of_prediction(machine: Any, X: Any) -> Floats:
    is_predicted = np.asarray(machine.predict(X))[:, None] == machine.classes_
    return machine.predict_proba(X).sum(axis=1, where=is_predicted)


def _own_answers(machine: Any, sample: Sample) -> Answers:
    return Answers(chance_of_prediction(machine, sample.X), machine.predict(sample.X) == np.asarray(sample.y), True)


def _of_selections(held_out: HeldOut) -> tuple[SelectionChances, list[Answers]]:
    parts = []
    for model, sample in held_out:
        groups = split_ids(getattr(model, "group_column", None), sample.X, sample.options.get("groups"))[1]
        scores = model.predict(sample.X, groups) if isinstance(model, Committee) else model.predict(sample.X)
        parts.append(Observed(scores, as_vector(sample.y, "y", len(scores)), _weights(sample, len(scores)), groups))
    chances = SelectionChances.fit(parts)
    return chances, [
        Answers.of_each(chances.of(scores, Groups.of(groups, len(scores))), grades > chances.lowest_grade)
        for scores, grades, _, groups in parts
    ]


def _of_pairs(held_out: HeldOut) -> tuple[SigmoidChances, list[Answers]]:
    parts = []
    for model, sample in held_out:
        pairs, outcome = check_pairs(sample.y, sample.options.get("outcome"))
        weight = as_weights(sample.options.get("pair_weight"), "pair_weight", len(pairs), "pair")
        parts.append(Observed(leads_of(model.predict(sample.X), pairs), outcome, weight))
    # Which side is listed first means nothing.
    mirrored = [Observed(-part.scores, 1 - part.truth, part.weight) for part in parts]
    chances = SigmoidChances(SigmoidChances.fit(parts + mirrored).slope, 0.0)
    return chances, [Answers.of_pairs(chances.of(part.scores), part.truth) for part in parts]


def _of_labels(machine: LabelMachine, held_out: HeldOut) -> tuple[Any, list[Answers]]:
    parts = [_observed_labels(model, sample) for model, sample in held_out]
    has_sets = isinstance(machine, LabelRanker) and is_label_sets(held_out[0][1].y)
    if isinstance(machine, MultiLabelClassifier) or getattr(machine, "q_", 1) > 1 or has_sets:
        each = SigmoidChances.fit(parts)
        return each, [Answers.of_each(each.of(part.scores), part.truth) for part in parts]
    one = SoftmaxChances.fit(parts)
    return one, [Answers.of_best(one.of(part.scores), part.truth) for part in parts]


def _observed_labels(model: Any, sample: Sample) -> Observed:
    scores = model._scores(sample.X)
    y = sample.y
    if isinstance(model, PreferenceClassifier):
        seen, table = class_table(as_class_array(y), None)
        truth = table @ (seen[:, None] == model.classes_)
    elif isinstance(model, LayeredClassifier):
        truth = check_layers(y).toarray() == PRIMARY
    elif isinstance(model, MultiLabelClassifier) and not model.is_multilabel_:
        truth = np.asarray(y)[:, None] == model.classes_[-1]
    else:
        truth = np.asarray(y.toarray() if sparse.issparse(y) else y, dtype=float)
    if truth.shape != scores.shape:
        raise InputError(f"y has the shape {truth.shape}, but the scores have {scores.shape}. Pass y as for fit.")
    weight = _weights(sample, len(scores))
    if isinstance(model, LabelRanker) and not is_label_sets(y):
        rows = ~np.isnan(truth).all(axis=1)
        ranks = truth[rows]
        is_first = ranks == np.nanmin(ranks, axis=1, keepdims=True)
        return Observed(scores[rows], np.where(np.isnan(ranks), np.nan, is_first), weight[rows])
    return Observed(scores, truth.astype(np.float32), weight)


def _weights(sample: Sample, n_rows: int) -> Floats:
    return as_weights(sample.options.get("sample_weight"), "sample_weight", n_rows)
