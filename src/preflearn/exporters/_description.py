"""The one description of a model that every format is written from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.choice import ChoiceModel, OrderedLogit
from preflearn.estimators import Committee, MarginMachine
from preflearn.exporters._inputs import Inputs, read_inputs
from preflearn.exporters._readout import readout_of
from preflearn.gp import GPClassifier, GPLabelRanker, GPObjectRanker
from preflearn.scorers import (
    FittedAverage,
    FittedKernel,
    FittedLinear,
    FittedOnColumns,
    FittedScorer,
    FittedTrees,
    Forest,
    Kernel,
)


class KernelSum(NamedTuple):
    kernel: Kernel
    columns: Ints
    """The features that it reads."""
    vectors: Matrix
    coefficients: Floats
    """Of shape (n_vectors, n_scores)."""


@dataclass(frozen=True)
class Description:
    """Scores are the intercept + features @ weights + each kernel sum + the leaves that a row reaches."""

    inputs: Inputs
    readout: dict[str, Any]
    intercept: Floats
    weights: Floats | None
    kernels: list[KernelSum]
    forest: Forest | None

    @property
    def kinds(self) -> list[str]:
        is_present = {"linear": self.weights is not None, "kernel": self.kernels, "trees": self.forest is not None}
        return [kind for kind in is_present if is_present[kind]]


class Written(NamedTuple):
    content: bytes
    notes: Sequence[str] = ()
    """What a user must know to run it."""


def describe(model: Any, feature_names: Sequence[str] | None, labels: Sequence[str] | None) -> Description:
    *steps, machine = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    _require_margin_machine(machine)
    inputs, readout = read_inputs(steps, machine, feature_names), readout_of(machine, labels)
    n_scores = len(readout["scores"])
    intercept = np.zeros(n_scores) + machine.intercept_
    # `Inputs` puts the categories of a data frame last.
    is_category = np.isin(np.arange(machine.n_features_in_), list(getattr(machine.scorer_, "levels", ())))
    features = np.argsort(np.argsort(is_category, kind="stable"))

    weights, kernels, forests = None, [], []
    for part, share, columns in _parts(machine.scorer_, 1.0, features):
        if isinstance(part, FittedLinear):
            weights = np.zeros((len(features), n_scores)) if weights is None else weights
            weights[columns] += share * np.atleast_2d(part.coef).T
        elif isinstance(part, FittedKernel) and part.kernel.function in ("rbf", "poly"):
            coefficients = share * np.atleast_2d(part.dual_coef).T
            kernels.append(KernelSum(part.kernel, columns, part.support_vectors, coefficients))
        elif isinstance(part, FittedKernel):
            raise InputError('A precomputed kernel, or your own, cannot be exported. Fit with kernel="rbf" or "poly".')
        elif isinstance(part, FittedTrees):
            intercept -= share * part.forest.baseline(n_scores)
            forests.append(replace(part.forest, feature=columns[part.forest.feature], value=share * part.forest.value))
        else:
            raise InputError(f"The scorer {type(part).__name__} cannot be exported. Fit with scorer=None or 'trees'.")
    return Description(inputs, readout, intercept, weights, kernels, _sum_of(forests) if forests else None)


def _require_margin_machine(machine: Any) -> None:
    name = type(machine).__name__
    if isinstance(machine, ChoiceModel | OrderedLogit):
        raise InputError(
            f"{name} cannot be exported. Its coefficients are in the columns' own units, "
            "so take them from `preflearn inspect` or from summary()."
        )
    if isinstance(machine, Committee | GPClassifier | GPLabelRanker | GPObjectRanker):
        raise InputError(
            f"{name} cannot be exported. Train without `model='gp'` and `committee`, "
            "or serve this model in Python with preflearn.load."
        )
    if not isinstance(machine, MarginMachine):
        raise InputError(
            f"{name} cannot be exported: only linear, kernel and tree models of a row's features can. "
            "Serve it in Python with preflearn.load."
        )
    check_is_fitted(machine)


def _parts(scorer: FittedScorer, share: float, columns: Ints) -> Iterator[tuple[FittedScorer, float, Ints]]:
    """Yield each plain scorer with its factor and its features. Only the outermost intercept counts."""
    if isinstance(scorer, FittedAverage):
        for member, weight in zip(scorer.members, scorer.weights, strict=True):
            yield from _parts(member, share * weight, columns)
    elif isinstance(scorer, FittedOnColumns):
        yield from _parts(scorer.member, share, columns[scorer.columns])
    else:
        yield scorer, share, columns


def _sum_of(forests: list[Forest]) -> Forest:
    mean = Forest.mean(forests)
    return replace(mean, value=mean.value * len(forests))
