"""Selection under drift: one expert per chunk of pools, and a vote of the most suitable ones."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions, check_parameters
from preflearn._utils.sample import stacked
from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.estimators._instance_ranker import InstanceRanker, top_of_groups
from preflearn.estimators._probabilities import chances_in_pools, if_calibrated
from preflearn.metrics import pairwise_accuracy
from preflearn.preferences import GroupValues
from preflearn.targets import Groups

RULES = ("sum", "max", "min_position", "sum_position")
Pool = tuple[Matrix, Floats]


def closest_experts(scores: Floats, count: int) -> Ints:
    """From a row of scores per expert, take those with the highest top score; of equals, the newest."""
    return _best(scores.max(axis=1), count)


def combine(scores: Floats, rule: str) -> Floats:
    """Turn the chosen experts' rows of scores into one. Positions count from 0 and are negated, so higher is better."""
    if rule in ("sum", "max"):
        return getattr(np, rule)(scores, axis=0)
    positions = rankdata(-scores, method="min", axis=1) - 1.0
    total = positions.sum(axis=0)
    # Up to r candidates share each minimum; the sum, scaled to below 1, settles those ties.
    return -total if rule == "sum_position" else -positions.min(axis=0) - total / (scores.size + 1)


def _best(merit: Floats, count: int) -> Ints:
    return np.argsort(merit, kind="stable")[::-1][:count]


@dataclass(kw_only=True, repr=False, eq=False)
class Committee(Estimator):
    """Train one ranker per chunk of consecutive pools, and rank a new pool by the most suitable few.

    Each expert's scores are measured from its mean score on its own chunk, so no arbitrary offset, such as
    a shift of the features gives a linear expert, affects which are closest or how they combine.

    Parameters
    ----------
    estimator : InstanceRanker, optional
    chunk_size : int, default=5
        Pools per expert. Until the first chunk is full, an expert on the pools so far stands in.
    n_experts : int, default=3
        How many vote, if there are that many.
    rule : "sum", "max", "min_position" or "sum_position", default="sum"
    selection : "accuracy", "closest" or "window", default="accuracy"
        Those most accurate on the latest pools, those with the highest top score on the new pool, or the newest.
    n_recent : int, default=2
        How many pools count as the latest.
    max_experts : int, optional
        Keep at most this many, dropping the oldest.

    Attributes
    ----------
    experts_ : list
        Oldest first. A chunk in which nobody was selected gives none.
    levels_, numbers_, accuracies_ : lists
        Each expert's mean training score, its chunk's number from 0, and its accuracy on the latest pools.
    """

    estimator: InstanceRanker | None = field(default=None, kw_only=False)
    chunk_size: int = field(default=5, kw_only=False)
    n_experts: int = field(default=3, kw_only=False)
    rule: str = field(default="sum", kw_only=False)
    selection: str = field(default="accuracy", kw_only=False)
    n_recent: int = 2
    max_experts: int | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [InstanceRanker, None],
        **{name: [Interval(Integral, 1, None, closed="left")] for name in ("chunk_size", "n_experts", "n_recent")},
        "rule": [StrOptions(set(RULES))],
        "selection": [StrOptions({"accuracy", "closest", "window"})],
        "max_experts": [Interval(Integral, 1, None, closed="left"), None],
    }
    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}
    __metadata_request__predict: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"groups": True}

    def fit(self, X: MatrixLike, y: ArrayLike, groups: ArrayLike) -> Self:
        """Fit to pools, which are taken in the order of their first rows."""
        with self._fitting(y):
            self._add(X, y, groups)
            if not self.experts_:
                raise NoPreferenceError("No pool has both a selected and an unselected candidate. Check y and groups.")
        return self

    def partial_fit(self, X: MatrixLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Add later pools, each whole; by default the rows are one pool. The result is that of one `fit` on all."""
        with self._fitting(y, afresh=False):
            self._add(X, y, groups)
        return self

    def predict(self, X: MatrixLike, groups: ArrayLike | None = None) -> Floats:
        """Return scores that compare within each pool. By default the rows are one pool."""
        pools, scores = self._expert_scores(X, groups)
        combined = np.zeros(scores.shape[1])
        if not self.experts_:
            return combined
        for rows in pools.rows_in_order():
            combined[rows] = combine(scores[:, rows][self._choose(scores[:, rows])], self.rule)
        return combined

    def chosen_experts(self, X: MatrixLike) -> list[int]:
        """Return the chunk numbers of the experts that vote on this one pool."""
        scores = self._expert_scores(X, None)[1]
        return [self.numbers_[expert] for expert in self._choose(scores)] if len(scores) else []

    def rank(self, X: MatrixLike, groups: ArrayLike | None = None) -> Ints:
        """Return each row's rank in its pool, from 1."""
        scores = self.predict(X, groups)
        return Groups.of(groups, len(scores)).ranks(scores)

    def select(self, X: MatrixLike, k: int | GroupValues, groups: ArrayLike | None = None) -> Mask:
        """Flag the k best rows of each pool. k is one number, or maps each pool's id to its own."""
        scores = self.predict(X, groups)
        return top_of_groups(scores, Groups.of(groups, len(scores)), k)

    @if_calibrated
    def predict_proba(self, X: MatrixLike, groups: ArrayLike | None = None, *, k: Any = None) -> Floats:
        """After `calibrate`, return each row's chance to be selected, as `InstanceRanker` does."""
        scores = self.predict(X, groups)
        return chances_in_pools(self, scores, Groups.of(groups, len(scores)), k)

    def score(self, X: MatrixLike, y: ArrayLike, groups: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of pairs put in the right order, averaged over the pools."""
        return pairwise_accuracy(y, self.predict(X, groups), groups=groups, sample_weight=sample_weight)

    def _add(self, X: MatrixLike, y: ArrayLike, groups: ArrayLike | None) -> None:
        is_first = not hasattr(self, "experts_")
        X = validate_data(self, X, reset=is_first, **self._input_checks)
        grades = as_vector(y, "y", X.shape[0])
        if is_first:
            self.n_chunks_ = 0
            self.waiting_ = list[Pool]()
            self.recent_ = list[Pool]()
            self.experts_ = list[InstanceRanker]()
            self.levels_ = list[float]()
            self.numbers_ = list[int]()
        for rows in Groups.of(groups, len(grades)).rows_in_order():
            pool = (X[rows], grades[rows])
            self.waiting_ = [*self.waiting_, pool]
            if np.ptp(pool[1]) > 0:
                self.recent_ = [*self.recent_, pool][-self.n_recent :]
            if len(self.waiting_) >= self.chunk_size:
                self._train_expert()
                self.n_chunks_ = self.n_chunks_ + 1
                self.waiting_ = []
        has_full_expert = any(number < self.n_chunks_ for number in self.numbers_)
        if self.waiting_ and not has_full_expert:
            self._train_expert()
        latest, grades, pools = _stacked(self.recent_ or [pool])
        self.accuracies_ = [pairwise_accuracy(grades, expert.predict(latest), groups=pools) for expert in self.experts_]

    @property
    def _input_checks(self) -> dict[str, Any]:
        finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        return {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": finite}

    def _train_expert(self) -> None:
        X, grades, pools = _stacked(self.waiting_)
        try:
            expert = (InstanceRanker() if self.estimator is None else clone(self.estimator)).fit(X, grades, pools)
        except NoPreferenceError:
            return
        experts = list(zip(self.experts_, self.levels_, self.numbers_, strict=True))
        if self.n_chunks_ in self.numbers_:  # The newest only stood in for this chunk.
            experts.pop()
        experts.append((expert, float(expert.predict(X).mean()), self.n_chunks_))
        if self.max_experts is not None:
            experts = experts[-self.max_experts :]
        self.experts_, self.levels_, self.numbers_ = map(list, zip(*experts, strict=True))

    def _expert_scores(self, X: MatrixLike, groups: ArrayLike | None) -> tuple[Groups, Floats]:
        check_is_fitted(self)
        check_parameters(self)
        X = validate_data(self, X, reset=False, **self._input_checks)
        scores = [expert.predict(X) - level for expert, level in zip(self.experts_, self.levels_, strict=True)]
        return Groups.of(groups, X.shape[0]), np.reshape(scores, (len(scores), X.shape[0]))

    def _choose(self, scores: Floats) -> Ints:
        if self.selection == "closest":
            return closest_experts(scores, self.n_experts)
        return _best(np.array(self.accuracies_ if self.selection == "accuracy" else self.numbers_), self.n_experts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.input_tags.allow_nan = self.estimator is not None and get_tags(self.estimator).input_tags.allow_nan
        return tags


def _stacked(pools: list[Pool]) -> tuple[Matrix, Floats, Ints]:
    parts, grades = zip(*pools, strict=True)
    return stacked(parts), np.concatenate(grades), np.arange(len(pools)).repeat(list(map(len, grades)))
