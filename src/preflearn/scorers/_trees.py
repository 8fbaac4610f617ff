"""The scorer of boosted trees."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from preflearn import risk
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import Interval, StrOptions, check_parameters
from preflearn._utils.progress import report_progress
from preflearn._utils.threads import thread_count
from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.losses import Loss, Perceptron
from preflearn.preferences import raw_blocks, training_blocks
from preflearn.scorers._boosting import ROUNDS_PER_CHECK, Boosted, Booster, best_number_of_rounds
from preflearn.scorers._categories import Levels, check_rows, column_names, encode, find_levels
from preflearn.scorers._folds import Fold, default_folds, rows_in
from preflearn.scorers._forest import Forest
from preflearn.scorers._scorer import NO_LIMITS, CrossFit, Fit, FittedScorer, Limits, Scorer
from preflearn.scorers._trees_on_cluster import boost_on_cluster

if TYPE_CHECKING:
    from preflearn.distributed import Supervised

_COUNT = Interval(Integral, 1, None, closed="left")


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedTrees(FittedScorer):
    forest: Forest
    levels: Levels

    @classmethod
    def of(cls, boosted: Sequence[Boosted], levels: Levels, has_origin: bool) -> FittedTrees:
        """Average some models. Unless 0 has a meaning their level goes, so that contributions sum to a score."""
        forests, intercepts, thresholds = zip(*boosted, strict=True)
        intercept = np.mean(intercepts, axis=0)
        level = 0.0 if has_origin else intercept.mean()
        return cls(
            forest=Forest.mean(forests),
            levels=levels,
            intercept=intercept - level if len(intercept) > 1 else float(intercept[0] - level),
            thresholds=np.mean(thresholds, axis=0) - level,
        )

    def check(self, X: MatrixLike) -> Any:
        return check_rows(X)

    def scores(self, X: Any) -> Floats:
        return self.forest.scores(encode(X, self.levels), np.size(self.intercept)) + self.intercept

    def contributions(self, X: Any, labels: Ints) -> Matrix:
        return self.forest.contributions(encode(X, self.levels), labels)


@dataclass(kw_only=True, repr=False, eq=False)
class Trees(Scorer):
    """Gradient-boosted trees, grown by LightGBM on a margin machine's own objective. Pass it as `scorer=`.

    X may have missing values (NaN), and a data frame may have columns of text or categories. The loss must be smooth.
    By default it is softmax for classes, the squared hinge for values, and otherwise the logistic.

    Parameters
    ----------
    n_trees : int, optional
        Grow this many per label, on all the rows. By default one model per fold stops early on the groups that it
        left out, and these are averaged. Past 25,000 rows, one such fold tells the number for a model of all the rows.
    learning_rate : float or "auto", default="auto"
        "auto" starts at 0.05, and rises to 0.3 over the first 200 rounds.
    n_leaves : int, default=31
    min_leaf_rows : int or "auto", default="auto"
        "auto" is one for every 300 rows, from 3 to 20.
    extra_trees : bool, default=False
        Try one random threshold per feature, which suits small or noisy data.
    feature_fraction : float, default=0.5
        The share of the features that each split chooses from.
    monotone : mapping or sequence, optional
        1 for a feature that never lowers a score as it rises, −1 for the reverse, and 0 for neither. A mapping goes by
        the columns' names or numbers.
    categories : sequence, optional
        The names or numbers of columns that hold categories as whole numbers from 0.
    n_jobs, random_state : optional
        By default the margin machine's.

    Examples
    --------
    >>> from preflearn import InstanceRanker, Trees
    >>> from preflearn.datasets import make_queries
    >>> X, grades, queries = make_queries(noise=0.5)
    >>> InstanceRanker(scorer=Trees(n_trees=50)).fit(X, grades, queries).score(X, grades, queries) > 0.85
    True
    """

    n_trees: int | None = field(default=None, kw_only=False)
    learning_rate: float | str = "auto"
    n_leaves: int = 31
    min_leaf_rows: int | str = "auto"
    extra_trees: bool = False
    feature_fraction: float = 0.5
    monotone: Mapping[Any, int] | Sequence[int] | None = None
    categories: Sequence[Any] | None = None
    n_jobs: int | None = None
    random_state: Any = None

    name: ClassVar = "trees"
    needs_smooth_loss: ClassVar = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_trees": [_COUNT, None],
        "learning_rate": [Interval(Real, 0, 1, closed="right"), StrOptions({"auto"})],
        "n_leaves": [Interval(Integral, 2, 131_072, closed="both")],
        "min_leaf_rows": [_COUNT, StrOptions({"auto"})],
        "extra_trees": ["boolean"],
        "feature_fraction": [Interval(Real, 0, 1, closed="right")],
        "monotone": [Mapping, "array-like", None],
        "categories": ["array-like", None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def check(self, X: MatrixLike) -> Any:
        check_parameters(self)
        return check_rows(X)

    def fit(self, X: Any, objective: risk.Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        training_blocks(objective.preferences, X.shape[0])
        if self.n_trees is not None:
            return self._fit_all(X, objective, self.n_trees)
        folds = default_folds(objective.preferences, X.shape[0], check_random_state(self.random_state))
        if not folds:
            raise NoPreferenceError(
                "There is too little data to hold any out, so the trees cannot stop early. "
                "Set their number, such as `n_trees=50`, or use a linear model."
            )
        return self.cross_fit(X, objective, folds).with_held_out(X, folds)

    def cross_fit(self, X: Any, objective: risk.Objective, folds: list[Fold], limits: Limits = NO_LIMITS) -> CrossFit:
        if self.n_trees is not None:
            return super().cross_fit(X, objective, folds)
        levels = find_levels(X)
        loss = objective.loss
        rows = encode(X, levels)
        settings = self._settings(X, levels, loss)
        boosters = [
            Booster(rows, risk.Objective(train, loss), risk.Objective(held_out, loss), settings)
            for train, held_out in folds
        ]
        # Unless the folds take turns, as they do not in a split by time, no fold's model has seen the last rows.
        refits = (
            len(folds) == 1 or not rows_in(folds[0].train, X.shape[0])[rows_in(folds[-1].held_out, X.shape[0])].any()
        )
        if refits:  # The fit to all the rows will take as long again.
            limits = limits._replace(deadline=time.monotonic() + 0.4 * (limits.deadline - time.monotonic()))
        values = []

        def boost(count: int) -> float:
            values.append([booster.boost(count) for booster in boosters])
            return sum(values[-1])

        def as_model(*results: Boosted) -> FittedTrees:
            return FittedTrees.of(results, levels, _has_origin(objective))

        n_rounds = best_number_of_rounds(boost, limits)
        fit_all = partial(self._fit_all, X, objective, n_rounds)
        value = min(map(sum, values))
        if len(folds) == 1:
            last = ROUNDS_PER_CHECK * len(values)
            best, *others = boosters[0].results(n_rounds, *{ROUNDS_PER_CHECK, last} - {n_rounds})
            return CrossFit([as_model(best)], fit_all, n_rounds, [[as_model(other)] for other in others], value)
        # Each fold's model stops where the other folds would have it stop, so that its own rows do not flatter it.
        of_others = np.sum(values, axis=1, keepdims=True) - values
        counts = ROUNDS_PER_CHECK * (1 + of_others.argmin(axis=0))
        results = [booster.results(n_rounds, int(count)) for booster, count in zip(boosters, counts, strict=True)]
        per_fold: list[FittedScorer] = [as_model(own) for _, own in results]
        mean_of_folds = partial(as_model, *(best for best, _ in results))
        return CrossFit(
            per_fold, fit_all if refits else lambda: _as_fit(mean_of_folds(), n_rounds), n_rounds, (), value
        )

    def check_cluster(self, loss: Loss) -> None:
        check_parameters(self)

    def fit_on_cluster(self, data: Supervised, loss: Loss, start: Any = None) -> Fit:
        if data.outline.n_labels > 1 or data.outline.n_thresholds:
            raise InputError("On a cluster, trees only rank rows. Use a linear model, or train on one machine.")
        if find_levels(data.first_row):
            raise InputError("On a cluster, trees take categories as whole numbers. Code them, and set categories=.")
        settings = self._settings(data.first_row, {}, loss, data.n_rows)
        boosted, n_rounds = boost_on_cluster(data.parts, loss, settings, self.n_trees)
        return _as_fit(FittedTrees.of([boosted], {}, has_origin=False), n_rounds)

    def _fit_all(self, X: Any, objective: risk.Objective, n_rounds: int) -> Fit:
        levels = find_levels(X)
        booster = Booster(encode(X, levels), objective, None, self._settings(X, levels, objective.loss))
        for done in range(0, n_rounds, ROUNDS_PER_CHECK):
            report_progress("Trees", done / n_rounds, f"{done} rounds")
            booster.boost(min(ROUNDS_PER_CHECK, n_rounds - done))
        return _as_fit(FittedTrees.of([booster.result(n_rounds)], levels, _has_origin(objective)), n_rounds)

    def _settings(self, X: Any, levels: Levels, loss: Loss, n_rows: int | None = None) -> dict[str, Any]:
        """Return LightGBM's parameters."""
        if isinstance(loss, Perceptron):
            raise InputError("The perceptron loss is 0 before any tree is grown. Leave the loss at its default.")
        n_rows = n_rows or X.shape[0]
        categories = sorted({*levels, *_column_numbers(X, () if self.categories is None else self.categories)})
        return {
            "objective": "none",
            "metric": "None",
            "learning_rate": self.learning_rate,
            "num_leaves": self.n_leaves,
            "min_data_in_leaf": np.clip(n_rows // 300, 3, 20) if self.min_leaf_rows == "auto" else self.min_leaf_rows,
            "min_data_in_bin": 1,
            "lambda_l2": 2.0,
            "extra_trees": bool(self.extra_trees),
            "feature_fraction_bynode": self.feature_fraction,
            "feature_pre_filter": False,
            "categorical_feature": categories,
            "min_data_per_group": np.clip(n_rows // 50, 2, 100),
            "monotone_constraints": self._directions(X, categories),
            "num_threads": thread_count(self.n_jobs),
            "seed": check_random_state(self.random_state).randint(2**31 - 1),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }

    def _directions(self, X: Any, categories: list[int]) -> list[int] | None:
        if self.monotone is None:
            return None
        directions = np.asarray(self.monotone)
        if isinstance(self.monotone, Mapping):
            directions = np.zeros(X.shape[1], dtype=object)
            directions[_column_numbers(X, self.monotone)] = list(self.monotone.values())
        if directions.shape != (X.shape[1],) or not np.isin(directions, (-1, 0, 1)).all():
            raise InputError(
                f"monotone must give 1, -1 or 0 for each of the {X.shape[1]} features, or map some to them."
            )
        if directions[categories].any():
            raise InputError("Categories have no order, so they cannot be monotone. Give that column as numbers.")
        return directions.astype(int).tolist()


def _column_numbers(X: Any, columns: Any) -> list[int]:
    number_of: dict[Any, int] = {number: number for number in range(X.shape[1])}
    number_of |= {name: number for number, name in enumerate(column_names(X))}
    if unknown := [column for column in columns if column not in number_of]:
        raise InputError(f"X has no column {unknown[0]!r}. Give a number below {X.shape[1]}, or a data frame's name.")
    return [number_of[column] for column in columns]


def _has_origin(objective: risk.Objective) -> bool:
    return not raw_blocks(objective.preferences).learns_thresholds


def _as_fit(trees: FittedTrees, n_rounds: int) -> Fit:
    warning = UserWarning("No tree found a split, so all rows score the same. Lower min_leaf_rows, or add rows.")
    return Fit(trees, n_rounds, warning=None if trees.forest.left.any() else warning)
