"""Ranking rows within queries or pools."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import as_indices, as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.private_api import Interval, StrOptions, check_parameters
from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, Ints, Mask, MatrixLike
from preflearn.clicks import Examination
from preflearn.distributed import by_partition, is_partitioned
from preflearn.estimators._click_logs import OF_CLICKS, click_score, has_clicks, results_of
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.estimators._object_ranker import leads_of
from preflearn.estimators._probabilities import chances_in_pools, if_calibrated
from preflearn.metrics import pairwise_accuracy
from preflearn.preferences import CLICK_RULES, COSTS, GroupValues
from preflearn.targets import Groups
from preflearn.tasks import Lists, RankingTask

HOW_TO_PASS_IDS = (
    "Pass groups=. Inside GridSearchCV or cross_val_score, which give groups to the splitter alone, set "
    "group_column= or sklearn.set_config(enable_metadata_routing=True)."
)
_NO_IDS = (
    f"No group ids were given, so all rows are treated as one list. {HOW_TO_PASS_IDS} "
    "If one list is what you mean, set single_group=True."
)


@dataclass(kw_only=True, repr=False, eq=False)
class InstanceRanker(MarginMachine):
    """Score rows so that, within each group, those with higher grades come first.

    This covers graded search results, one long list, and past choices of k from a pool (grades 1
    and 0). Every pair of rows in a group with different grades is a preference, yet memory grows
    only with the rows. With the defaults it is a ranking SVM.

    Parameters
    ----------
    group_column : str, optional
        Take the group ids from this column of a data frame X. It is not used as a feature.
    single_group : bool, default=False
        State that rows without ids form one list. Otherwise `fit` warns about them.
    equal_groups : bool, default=False
        Give each group the same total cost, so that long lists do not dominate.
    costs : "unit", "gain" or "ndcg", default="unit"
        What a pair in the wrong order costs: 1; the difference of its gains over the group's ideal DCG; or, as in
        LambdaMART, the NDCG that swapping it would change. The last follows the scores, and so has no duality gap.
    click_rule : "all", "unclicked" or "skip_above", default="all"
        With `positions`, what a click beats. See `Preferences.from_clicks`.
    position_bias : "auto", float or Examination, default="auto"
        With `positions`, the chance that a row is seen: learned from the log; position ** −position_bias, so that 0
        corrects nothing; or another model's `examination_`.
    {shared}
    is_grouped_ : bool
        Whether `fit` had group ids. If so, `score` requires them.
    examination_ : Examination
        After a fit to clicks, the chance of being seen at each position.

    Examples
    --------
    >>> from preflearn import InstanceRanker
    >>> X, queries = [[3.0], [1.0], [12.0], [11.0], [10.0]], ["a", "a", "b", "b", "b"]
    >>> InstanceRanker().fit(X, [1, 0, 2, 1, 0], groups=queries).rank(X, queries)
    array([1, 2, 1, 2, 3])
    """

    group_column: str | None = None
    single_group: bool = False
    equal_groups: bool = False
    click_rule: str = "all"
    position_bias: str | float | Examination = "auto"
    costs: str = "unit"

    _parameter_constraints: ClassVar = {
        **MarginMachine._parameter_constraints,
        "group_column": [str, None],
        "single_group": ["boolean"],
        "equal_groups": ["boolean"],
        "costs": [StrOptions(set(COSTS))],
        "click_rule": [StrOptions(set(CLICK_RULES))],
        "position_bias": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left"), Examination],
    }
    __metadata_request__fit: ClassVar = dict.fromkeys(("groups", *OF_CLICKS), True)
    __metadata_request__partial_fit: ClassVar = dict.fromkeys(("groups", *OF_CLICKS), True)
    __metadata_request__score: ClassVar = dict.fromkeys(("groups", *OF_CLICKS), True)

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        group_weight: GroupValues | None = None,
        positions: ArrayLike | None = None,
        queries: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        impressions: ArrayLike | None = None,
        propensities: ArrayLike | None = None,
    ) -> Self:
        """Fit to grades, or to clicks.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Higher is better. Only the order within a group matters.
        groups : array of shape (n_rows,), optional
            Query or pool ids, of any type and in any order.
        sample_weight : array of shape (n_rows,), optional
            Weight 2 is the same as repeating the row in its group.
        group_weight : mapping from id to weight, or array of shape (n_rows,), optional
            Weight 2 is the same as repeating the whole group.
        positions : array of shape (n_rows,), optional
            Where each row was shown, from 0 or 1. y then holds clicks, and a group is one showing of a list.
        queries, ids : arrays of shape (n_rows,), optional
            For clicks: each row's query and its item. They show which results were seen at several positions.
        impressions : array of shape (n_rows,), optional
            For clicks that are summed already: how often the row was shown. A group is then a query.
        propensities : array of shape (n_rows,), optional
            For clicks: each row's chance of being seen, if it is known.
        """
        of_clicks = dict(zip(OF_CLICKS, (positions, queries, ids, impressions, propensities), strict=True))
        return self._fit(X, y, groups=groups, sample_weight=sample_weight, group_weight=group_weight, **of_clicks)

    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        group_weight: GroupValues | None = None,
        positions: ArrayLike | None = None,
        queries: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        impressions: ArrayLike | None = None,
        propensities: ArrayLike | None = None,
    ) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing.

        Each group must come whole.
        """
        of_clicks = dict(zip(OF_CLICKS, (positions, queries, ids, impressions, propensities), strict=True))
        weights = {"sample_weight": sample_weight, "group_weight": group_weight}
        sample = Sample(X, y, {"groups": groups, **weights, **of_clicks})
        return self._learn(self._partial_fit, sample, vars(self).get("examination_"))

    @by_partition
    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row. Higher is better, and only differences mean anything."""
        return self._predict(X)

    def rank(self, X: MatrixLike, groups: ArrayLike | None = None) -> Ints:
        """Return each row's rank in its group, from 1. Of equal scores the earlier row comes first."""
        scores, grouping = self._grouped_scores(X, groups)
        return grouping.ranks(scores)

    def select(self, X: MatrixLike, k: int | GroupValues, groups: ArrayLike | None = None) -> Mask:
        """Flag the k best rows of each group. k is one number, or maps each group's id to its own."""
        scores, grouping = self._grouped_scores(X, groups)
        return top_of_groups(scores, grouping, k)

    @if_calibrated
    def predict_proba(self, X: MatrixLike, groups: ArrayLike | None = None, *, k: Any = None) -> Floats:
        """After `calibrate`, return each row's chance to be selected, or to have more than the lowest grade.

        By default the rows are one pool. Given its number of places k, as in `select`, a pool's chances sum to k.
        """
        return chances_in_pools(self, *self._grouped_scores(X, groups), k)

    @if_calibrated
    def predict_pair_proba(self, X: MatrixLike, pairs: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """After `calibrate`, return the chance that of two rows of a pool it is the first, if just one is selected."""
        log_odds = self.calibration_.log_odds(*self._grouped_scores(X, groups))
        return expit(leads_of(log_odds, pairs))

    def score(
        self,
        X: MatrixLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        queries: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        impressions: ArrayLike | None = None,
        propensities: ArrayLike | None = None,
    ) -> float:
        """Return the share of pairs put in the right order, averaged over the groups; with `positions`, `click_dcg`."""
        check_is_fitted(self)
        X, groups = split_ids(self.group_column, X, groups)
        if groups is None and self.is_grouped_:
            raise InputError(f"This model was fitted with group ids, but score got none. {HOW_TO_PASS_IDS}")
        if positions is None:
            return pairwise_accuracy(y, self._predict(X), groups=groups, sample_weight=sample_weight)
        of_clicks = dict(zip(OF_CLICKS, (positions, queries, ids, impressions, propensities), strict=True))
        return click_score(self, Sample(self._predict(X), y, {"groups": groups, **of_clicks}), 10)

    def _task(self) -> RankingTask:
        return RankingTask(self.equal_groups, self.click_rule, self.costs)

    def _fit(self, X: MatrixLike, y: Any, **options: Any) -> Self:
        return self._learn(super()._fit, Sample(X, y, options), None)

    def _learn(self, fit: Callable[..., Self], sample: Sample, earlier: Examination | None) -> Self:
        """Fit to grades as they are, or to a log's distinct results."""
        examination = None
        if has_clicks(sample):
            check_parameters(self)
            sample, examination = results_of(self, sample, earlier)
        fit(sample.X, sample.y, **sample.options)
        if examination is not None:
            self.examination_ = examination
        return self

    def _sample(self, sample: Sample) -> Sample:
        X, groups = split_ids(self.group_column, sample.X, sample.options.get("groups"), is_required=True)
        n_rows = X.shape[0] if len(getattr(X, "shape", ())) == 2 else None
        return Sample(X, as_vector(sample.y, "y", n_rows), sample.options | {"groups": groups})

    def _show_targets(self, targets: Lists) -> None:
        if not targets.is_grouped_ and not self.single_group:
            warnings.warn(_NO_IDS, UserWarning, stacklevel=9)
        super()._show_targets(targets)

    def _features(self, X: MatrixLike) -> Any:
        return super()._features(split_ids(self.group_column, X)[0])

    def _grouped_scores(self, X: MatrixLike, groups: ArrayLike | None) -> tuple[Floats, Groups]:
        X, groups = split_ids(self.group_column, X, groups)
        scores = self._predict(X)
        return scores, Groups.of(groups, len(scores))


def split_ids(
    column: str | None, X: MatrixLike, groups: Any = None, *, is_required: bool = False
) -> tuple[MatrixLike, Any]:
    """Take the group column out of X. Its ids serve unless others are given."""
    if column is None:
        return X, groups
    if is_partitioned(X) and column in getattr(X, "columns", ()):
        return X.drop(columns=column), X[column].compute() if groups is None else groups
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and column in frame.columns:
        ids = frame[column].to_numpy() if groups is None else groups
        return frame.drop(column).to_native(), ids
    if is_required:
        raise InputError(
            f"group_column={column!r} needs a data frame with that column. In a Pipeline, pass "
            'the column through and call set_output(transform="pandas") or "polars".'
        )
    return X, groups


def top_of_groups(scores: Floats, groups: Groups, k: Any) -> Mask:
    if isinstance(k, int | float) or getattr(k, "ndim", None) == 0:
        return groups.ranks(scores) <= as_indices(k, "k")
    return groups.ranks(scores) <= as_indices(groups.value_per_group(k, "k"), "k")[groups.codes]
