"""Scorers by name, which find a ranker's group ids."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context, metrics as sklearn_metrics
from sklearn.utils.metadata_routing import MetadataRequest

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import metric_of
from preflearn._utils.sample import Sample
from preflearn._utils.types import MatrixLike
from preflearn.estimators import HOW_TO_PASS_IDS, Committee, click_score, split_ids
from preflearn.metrics import METRICS, full_name, of_clicks
from preflearn.model_selection._pipelines import last_step
from preflearn.targets import read_grades

Scoring = str | Callable[..., float] | None


_METRICS = {name: metric for name, metric in METRICS.items() if metric.function is not None}
_OF_THE_TOP = ("ndcg", "average_precision", "reciprocal_rank", "precision", "recall")


def get_scorer(name: str) -> "NamedScorer":
    """Return a scorer for `scoring=` in scikit-learn, such as "ndcg@10" or "mae". Errors are negated: higher is better.

    It finds a ranker's group ids in its `group_column`, or through metadata routing, and refuses to go on without
    them. One from `make_scorer(ndcg)` cannot find them, and the metric then refuses.

    Examples
    --------
    >>> get_scorer("map@5")
    NamedScorer(name='average_precision', k=5)
    """
    written = re.fullmatch(r"(\w+)(?:@([1-9]\d*))?", full_name(name))
    metric, k = written.groups() if written else ("", None)
    if metric not in _METRICS:
        names = [one.short or full for full, one in _METRICS.items()]
        raise InputError(f"There is no metric {name!r}. Use one of {', '.join(names)}.")
    cutoff = inspect.signature(_function_of(metric)).parameters.get("k")
    if k is not None and cutoff is None:
        raise InputError(f"The metric {metric} has no cut-off. Leave out @{k}.")
    if k is None and cutoff is not None and cutoff.default is cutoff.empty:
        raise InputError(f"The metric {metric} needs a cut-off, as in {metric}@10.")
    return NamedScorer(metric, None if k is None else int(k))


def metric_function(name: str) -> tuple[Callable[..., Any], int]:
    """Return the function of (y, predictions) that a name means, and −1 if less is better, else 1."""
    scorer = get_scorer(name)
    function = _function_of(scorer.name)
    return function if scorer.k is None else partial(function, k=scorer.k), _METRICS[scorer.name].sign


def _function_of(metric: str) -> Callable[..., Any]:
    function = _METRICS[metric].function
    assert function is not None
    return function


@dataclass(frozen=True)
class NamedScorer:
    name: str
    k: int | None = None
    gain: str | None = field(default=None, repr=False)

    def __call__(
        self,
        estimator: Any,
        X: MatrixLike,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        positions: Any = None,
        impressions: Any = None,
        propensities: Any = None,
    ) -> float:
        model = last_step(estimator)
        self.check(model)
        groups = split_ids(getattr(model, "group_column", None), X, groups)[1]
        if groups is None and getattr(model, "is_grouped_", isinstance(model, Committee)):
            raise InputError(f"This model was fitted with group ids, but the scorer got none. {HOW_TO_PASS_IDS}")
        if getattr(model, "q_", 1) > 1:  # Its own score is the accuracy of sets.
            return estimator.score(X, y, sample_weight=sample_weight)
        predicted = estimator.predict(X, groups=groups) if isinstance(model, Committee) else estimator.predict(X)
        if positions is not None:
            of_clicks(self.name)
            log = {"groups": groups, "positions": positions, "impressions": impressions, "propensities": propensities}
            return click_score(model, Sample(predicted, y, log), self.k or 10)
        if self.name == "click_dcg":
            raise InputError("The metric click_dcg is for clicks. Give their positions, or use ndcg.")
        order = getattr(model, "order_", None)
        has_steps = order is not None and (model.order is not None or order.dtype.kind not in "iuf")
        if has_steps:
            y, predicted = (read_grades(grades, order)[0] for grades in (y, predicted))
        given = {"groups": groups, "k": self.k, "gain": self.gain, "sample_weight": sample_weight}
        function = _function_of(self.name)
        try:
            return _METRICS[self.name].sign * float(function(y, predicted, **_accepted(function, given)))
        except InputError:
            raise
        except ValueError as error:  # scikit-learn's metrics take no missing values, and no words for numbers.
            raise InputError(f"The metric {self.name} cannot measure these targets ({error}). Use another.") from error

    def check(self, model: Any) -> None:
        """Refuse one of our estimators whose predictions this metric would misread."""
        ours = [kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("preflearn.")]
        fitting = [name for name, one in _METRICS.items() if ours and ours[0].endswith(tuple(one.suits.split()))]
        if ours and self.name not in fitting:
            remedy = f"Use one of {', '.join(fitting)}." if fitting else "Leave the metric out."
            raise InputError(f"The metric {self.name} does not apply to {ours[0]}. {remedy}")
        if getattr(model, "q_", 1) > 1 and self.name != "accuracy":
            raise InputError(f"The metric {self.name} takes one class per row. Use accuracy.")

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        for name in ("groups", "positions", "impressions", "propensities"):
            request.score.add_request(param=name, alias=True)
        return request


class HeldOutScore:
    """Scores a fitted machine on a held-out sample, by any form of `scoring`."""

    def __init__(self, machine: Any, scoring: Scoring) -> None:
        if isinstance(scoring, str):
            is_theirs = scoring in sklearn_metrics.get_scorer_names() and scoring not in _METRICS
            scoring = sklearn_metrics.get_scorer(scoring) if is_theirs else get_scorer(scoring)
        if isinstance(scoring, NamedScorer):
            scoring.check(machine)
        elif scoring is not None and not callable(scoring):
            raise InputError(f'scoring must be a name such as "ndcg@10", a function or a scorer; got {scoring!r}.')
        self._scoring = scoring
        self.weighs_the_top = isinstance(scoring, NamedScorer) and scoring.name in _OF_THE_TOP
        self.may_use_probabilities = (
            scoring is not None and not isinstance(scoring, NamedScorer) and _takes_model(scoring)
        )

    def __call__(self, machine: Any, sample: Sample) -> float:
        """Return NaN if the sample has nothing to score against."""
        try:
            score = float(self._score(machine, sample))
        except NoPreferenceError:
            return np.nan
        if np.isnan(score) and np.shape(sample.y)[0] > 1:  # One row has no R², through no fault of the metric.
            raise InputError("scoring returned NaN on a held-out fold. Use a metric that is defined there.")
        return score

    def _score(self, machine: Any, sample: Sample) -> float:
        scoring, X, y = self._scoring, sample.X, sample.y
        groups = {name: value for name, value in sample.options.items() if name == "groups"}
        if scoring is None:
            return machine.score(X, y, **_accepted(machine.score, sample.options))
        if "positions" in sample.options and "propensities" not in inspect.signature(scoring).parameters:
            raise InputError('This scoring would take clicks for grades. Use "click_dcg@10", or take propensities=.')
        if metric_of(scoring) is not None:
            with config_context(enable_metadata_routing=True):  # Only then does a scorer pass anything on.
                return scoring(machine, X, y, **_accepted(metric_of(scoring), groups))
        if _takes_model(scoring):
            return scoring(machine, X, y, **_accepted(scoring, sample.options))
        return scoring(y, machine.predict(X), **(groups | _accepted(scoring, _of_clicks(sample))))


def _of_clicks(sample: Sample) -> dict[str, Any]:
    return {name: sample.options.get(name) for name in ("positions", "impressions", "propensities")}


def mean_score(scores: list[float]) -> float:
    if np.isnan(scores).all():
        raise NoPreferenceError("No held-out fold has a preference to score. Set C yourself, or lower cv.")
    return float(np.nanmean(scores))


def _takes_model(scoring: Callable[..., float]) -> bool:
    """Tell scikit-learn's form, (estimator, X, y), from a metric's, (y, predictions)."""
    parameters = inspect.signature(scoring).parameters.values()
    required = [one for one in parameters if one.default is one.empty and one.kind is one.POSITIONAL_OR_KEYWORD]
    return len([one for one in required if one.name != "groups"]) == 3


def _accepted(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    names = inspect.signature(function).parameters
    return {name: value for name, value in options.items() if name in names and value is not None}
