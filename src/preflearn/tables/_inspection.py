"""What a model was trained on, and what it has learned."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from preflearn import estimators
from preflearn._utils.errors import InputError, counted
from preflearn._utils.ids import places_of
from preflearn.io import FileError, Table, as_written, listed
from preflearn.tables._feature_problem import require_reasons
from preflearn.tables._problem import Problem
from preflearn.tables._result import Result
from preflearn.tables._trained import Trained

_PLOTTED_WEIGHTS = 15
_OF_WEIGHTS = (
    "A weight is the change in score per unit of its column (per day for dates), or against the reference level. "
    "Standardised weights are per standard deviation. They have no standard errors, as the fit is penalised; the tasks "
    "choice and ordered-logit give those."
)


def training_notes(problem: Problem, trained: Trained) -> list[str]:
    """Return what `train` says of a model."""
    training = trained.training
    if training.n_rows is None:
        lines = [f"A {type(trained.estimator).__name__} for the task {problem.task}."]
    else:
        files = f" of {listed(training.files.values(), 4)}" if training.files else ""
        rows = counted(training.n_rows, "rows")
        lines = [f"Trained for the task {problem.task} on {rows}{files}: {problem.describe(trained)}."]
    lines += [] if trained.held_out is None else trained.held_out.lines()
    return [*lines, *training.notes, *problem.notes(trained)]


def inspection(problem: Problem, trained: Trained, table: Table | None, names: list[str]) -> Result:
    """Return the weights or importances, the largest first."""
    notes = training_notes(problem, trained)
    if trained.training.correlated:
        pairs = ", ".join(f"{names[a]} and {names[b]} ({r:+.2f})" for a, b, r in trained.training.correlated[:5])
        notes.append(f"These columns move together, so the credit between them, even its sign, is arbitrary: {pairs}.")
    held_out = None if trained.held_out is None else asdict(trained.held_out)
    facts = {"task": problem.task, "training_rows": trained.training.n_rows, "held_out": held_out, "notes": notes}
    rows, reading = _learned(problem, trained, table, names)
    read_as = trained.training.read_as if table is None else problem.read_as(trained, table)
    return Result(rows=rows, notes=[*notes, reading] if reading else notes, read_as=read_as, facts=facts)


def of_people(problem: Problem, trained: Trained) -> Result:
    note = (
        "Levels are centred on 0 within their attribute, and numbers are per unit. Fit is the typical chance that a "
        "person's part-worths give their own picks. Random marks those whose picks are more like guesses than tastes."
    )
    return Result(rows=problem.people(trained), notes=[note], facts={"task": problem.task})


def feature_names(trained: Trained, given: Sequence[str] | None) -> list[str]:
    """`given` names SVMlight's features, from the first index on."""
    known = trained.feature_names()
    count = getattr(trained.estimator, "n_features_in_", 0)
    encoder = trained.table_encoder
    if given is None:
        return [f"x{column}" for column in range(count)] if known is None else list(map(str, known))
    if known is not None and (encoder is None or encoder.indices_ is None):
        raise InputError("`feature_names` is for a model of numbered features, and this one has names. Leave it out.")
    places = np.arange(count) if encoder is None or encoder.indices_ is None else encoder.indices_ - encoder.index_base_
    if len(given) <= places.max() or not all(given):
        raise InputError(f"The model has {counted(places.max() + 1, 'features')}. Name each, in order.")
    numbers = [given[place] for place in places]
    return numbers + ([] if encoder is None else [f"{numbers[place]} is missing" for place in encoder.gap_columns_])


def why_above(
    problem: Problem, trained: Trained, table: Table, ids: tuple[str, str], within: str | None, names: list[str]
) -> Result:
    """Split the difference between two rows' scores among the features."""
    estimator = trained.estimator
    require_reasons(estimator, "why")
    rows = [_find_row(problem, table, name, within) for name in ids]
    X = problem.arguments(trained, table, {})[0][0]
    first, second = (X[[row]] for row in rows)
    leads = estimators.label_scores(estimator, first) - estimators.label_scores(estimator, second)
    if leads.shape[1] > 1:
        raise InputError("`why` needs a model with one score per row. For labels, predict with `explain=5`.")
    (terms,) = estimators.explain(estimator, first, against=second, k=len(names) + 1, feature_names=names)
    found = pl.DataFrame(terms, {"feature": pl.String, "term": pl.Float64}, orient="row")
    columns = [table.find(name, name.split("=")[0], name.removesuffix(" is missing")) for name in found["feature"]]
    for side, row in zip(("first", "second"), rows, strict=True):
        found = found.with_columns(pl.Series(side, [name and table.text(name)[row] for name in columns], pl.String))
    lead = float(leads[0, 0])
    note = f"{ids[0]} scores {abs(lead):.3f} {'above' if lead >= 0 else 'below'} {ids[1]}. The terms sum to that."
    return Result(
        rows=found, notes=[note], read_as=problem.read_as(trained, table), facts={"task": problem.task, "notes": [note]}
    )


def largest_weights(problem: Problem, trained: Trained) -> dict[str, float]:
    estimator = trained.estimator
    if not hasattr(estimator, "coef_") or hasattr(estimator, "games_"):
        return {}
    weights = np.atleast_2d(estimator.coef_)
    names = feature_names(trained, None)
    labels = _labels(problem, trained, len(weights))
    if hasattr(estimator, "terms_"):
        names = estimator.terms_
        labels = [f"segment {number + 1}" for number in range(len(weights))]
    weights = weights * [":embedding[" not in str(name) for name in names]  # One element means nothing to a reader.
    found = {}
    for index in np.argsort(-np.abs(weights), axis=None)[:_PLOTTED_WEIGHTS]:
        label, column = divmod(int(index), weights.shape[1])
        name = f"{labels[label]}: {names[column]}" if len(weights) > 1 else str(names[column])
        found[name] = float(weights[label, column])
    return found


def _learned(problem: Problem, trained: Trained, table: Table | None, names: list[str]) -> tuple[pl.DataFrame, str]:
    """Return a table, and how to read it."""
    estimator = trained.estimator
    if (estimates := problem.estimates(trained)) is not None:
        return estimates, ""
    if not estimators.is_explainable(estimator):
        return pl.DataFrame(), "This kind of model has no weight or importance per feature."
    if table is None and hasattr(estimator, "coef_"):
        return _weights(problem, trained, names), _OF_WEIGHTS
    if table is not None:
        shares = estimators.importances(estimator, problem.arguments(trained, table, {})[0][0])
    elif trained.training.importances is not None:
        shares = np.zeros(len(names))
        for column, share in trained.training.importances:
            shares[column] = share
    else:
        return pl.DataFrame(), "Importances are measured on rows. Pass some after the model."
    found = pl.DataFrame({"feature": names, "importance": shares})
    reading = "An importance is a feature's share of how far the features move the scores."
    return found.sort("importance", descending=True, maintain_order=True), reading


def _weights(problem: Problem, trained: Trained, names: list[str]) -> pl.DataFrame:
    weights = np.atleast_2d(trained.estimator.coef_).copy()
    scales = np.ones(len(names))
    is_standardised = np.zeros(len(names), dtype=bool)
    references = np.full(len(names), None)
    if (encoder := trained.table_encoder) is not None:
        scales[: len(encoder.scales_)] = encoder.scales_
        is_standardised[: len(encoder.scales_)] = encoder.scale and not encoder.is_sparse_
        places = encoder.features_by_column()
        for name, levels in encoder.levels_.items():
            weights[:, places[name]] -= weights[:, places[name][:1]]
            references[places[name]] = levels[0]
    label, column = np.divmod(np.argsort(-np.abs(weights), axis=None, kind="stable"), len(names))
    found = {
        "label": pl.Series(_labels(problem, trained, len(weights)))[label],
        "feature": pl.Series(names)[column],
        "weight": weights[label, column] / scales[column],
        "standardised": pl.Series(np.where(is_standardised[column], weights[label, column], np.nan), nan_to_null=True),
        "reference": pl.Series(references.tolist(), dtype=pl.String)[column],
    }
    is_idle = {"label": len(weights) == 1, "standardised": not is_standardised.any(), "reference": not any(references)}
    return pl.DataFrame({name: values for name, values in found.items() if not is_idle.get(name)})


def _labels(problem: Problem, trained: Trained, count: int) -> list[str]:
    labels = list(problem.score_names() or as_written(getattr(trained.estimator, "classes_", np.zeros(0))))
    return labels if len(labels) == count else list(map(str, range(count)))


def _find_row(problem: Problem, table: Table, name: str, within: str | None) -> int:
    ids = problem.row_names(table)
    is_named = places_of(ids.cast(pl.String), [name]) == 0
    if within is not None:
        if (lists := problem.lists(table)) is None:
            raise InputError("`within` names a group, but this model has none. Leave it out.")
        is_named &= places_of(lists, [within]) == 0
    found = np.flatnonzero(is_named)
    if len(found) != 1:
        remedy = "Name the group with `within`." if len(found) else f"Check it. Some are {listed(ids.head(3))}."
        raise FileError(table.path, f"{len(found)} rows have the {ids.name} {name!r}. {remedy}")
    return int(found[0])
