"""Results, best first."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from preflearn import estimators
from preflearn._utils.errors import InputError
from preflearn.io import Table, column_key
from preflearn.tables._chances import has_chances
from preflearn.tables._problem import Problem
from preflearn.tables._requests import Predicting
from preflearn.tables._result import Result
from preflearn.tables._trained import Trained

_REASONS = 3
_PAST_THE_CUT = 2


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Shortlist(Result):
    """The result of `TableModel.shortlist`: predictions with their chances and reasons."""

    _page: Callable[[str, Result], str]

    def page(self, title: str = "Shortlist") -> str:
        """Return a self-contained HTML page."""
        return self._page(title, self)


def shortlist_of(
    problem: Problem, trained: Trained, table: Table, request: Predicting, predict: Callable[[Predicting], pl.DataFrame]
) -> Shortlist:
    request = _with_chances_and_reasons(problem, trained, request)
    rows = predict(request)

    def page(title: str, result: Result) -> str:
        from preflearn.tables.pages._market import market_page
        from preflearn.tables.pages._shortlist import Lists, shortlist_page

        with warnings.catch_warnings(action="ignore"):  # The result has them already.
            if request.shares or request.sweep:
                shares = predict(Predicting(shares=True, new_people=request.new_people))
                return market_page(title, result, shares, problem, trained)
            sizes = problem.pool_sizes(table)
            cut = request.places or request.top
            top = max(request.top, cut + _PAST_THE_CUT) if sizes and cut and request.top else request.top
            shown = best_first(problem, predict(replace(request, top=top, shows_values_=True)))
        noun = "queries" if problem.task == "rank" else "pools"
        return shortlist_page(
            title, result, Lists(shown, _list_column(problem, shown), sizes, cut, noun), trained.held_out
        )

    return Shortlist(
        rows=rows,
        notes=[] if trained.held_out is None else trained.held_out.lines(),
        read_as=problem.read_as(trained, table),
        is_of_pandas=table.origin == "pandas",
        _page=page,
    )


def _with_chances_and_reasons(problem: Problem, trained: Trained, request: Predicting) -> Predicting:
    """Ask for both, where the model has them."""
    estimator = trained.estimator
    is_one_answer = type(estimator).__name__ != "GPLabelRanker" and not getattr(estimator, "target_shape_", ())
    if "probabilities" in problem.answers_to and has_chances(estimator) and is_one_answer:
        request = replace(request, probabilities=True)
    if request.explain is None and problem.explains_shortlists and estimators.is_explainable(estimator):
        request = replace(request, explain=_REASONS)
    return request


def best_first(problem: Problem, results: pl.DataFrame) -> pl.DataFrame:
    """Keep the lists in their order. Answers that form no lists go by their chance, or else their score."""
    key = next((name for name in problem.sort_keys if name in results.columns), None)
    if key is None:
        raise InputError(
            "These results have no one rank, chance or score to sort by. Add `top` for labels, or `probabilities` "
            "for classes. With several targets, leave out `sort`, and ask for no shortlist."
        )
    is_named = column_key(results.columns[0]) in ("row", column_key(getattr(problem, "id", None) or "row"))
    if not is_named and _list_column(problem, results) is None:
        results = results.with_row_index("row", 1)  # Or nothing would say which row an answer is for.
    lists = _list_column(problem, results)
    if lists is None:
        return results.sort(key, descending=key != "rank", maintain_order=True)
    places = results.select(lists=lists, key=key).with_row_index("row")
    places = places.with_columns(start=pl.col("row").min().over("lists"))
    return results[places.sort("start", "key", "row", descending=[False, key != "rank", False])["row"]]


def _list_column(problem: Problem, results: pl.DataFrame) -> str | None:
    """Return the column that names each result's list: its group, its user, or the row that its labels are for."""
    if "label" in results.columns and "rank" in results.columns:
        return results.columns[0]
    wanted = {column_key(prefix + name) for name in problem.list_names() for prefix in ("", "input_")}
    return next((name for name in results.columns if column_key(name) in wanted), None)
