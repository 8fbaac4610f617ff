"""From a recipe to a fitted estimator, with the models of its folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from preflearn import metrics, model_selection, scorers
from preflearn._utils.errors import InputError
from preflearn._utils.sample import Sample
from preflearn.io import column_key, listed
from preflearn.preprocessing import TableEncoder
from preflearn.tables._held_out import Splits
from preflearn.tables._recipe import KINDS_BY_FORMAT, Hyperparameters, Recipe


def configured(estimator: Any, kind: str | None, recipe: Recipe, encoder: TableEncoder) -> Any:
    """Give an estimator the recipe's hyperparameters."""
    settings = recipe.hyperparameters
    _check_format(recipe, kind, encoder)
    parameters = settings.parameters()
    if kind == "kernel":
        parameters.setdefault("kernel", "rbf")
    if kind == "trees" or settings.increasing or settings.decreasing:
        parameters["scorer"] = scorers.Trees(settings.trees, monotone=directions_of(settings, encoder))
    return estimator.set_params(**parameters)


def fit_by_recipe(
    estimator: Any,
    kind: str | None,
    recipe: Recipe,
    sample: Sample,
    splits: Splits | None,
    *,
    reported: Any,
    losses: Sequence[str] | None,
) -> "model_selection.Tested":
    """Search as the kind says: among kinds, for C unless it is given, or not at all."""
    search = recipe.search
    settings = recipe.hyperparameters
    tunes_c = kind in ("linear", "kernel") and settings.C is None
    chooses = kind == "auto" or tunes_c or (kind == "trees" and settings.trees is None)
    if search.metric is not None:
        model_selection.get_scorer(search.metric).check(estimator)
    if search.cv == 0:
        if chooses or search.metric is not None:
            raise InputError(
                "With `cv=0` nothing can be tuned or measured. Pass `C` or `trees` alone, or leave it out."
            )
        return model_selection.Tested(estimator.fit(sample.X, sample.y, **sample.options), [], 0.0)
    is_slow = kind != "linear" and np.shape(sample.y)[0] > model_selection.FEW_TARGETS
    if splits and is_slow and not chooses and search.cv is None:
        splits = splits[-1:]  # Each fold would cost another slow fit.
    return model_selection.fit_and_test(
        estimator,
        sample,
        search.cv if splits is None else splits,
        search="auto" if kind == "auto" else "C" if tunes_c else None,
        scoring=_with_gain(search.metric, sample),
        reported=_with_gain(reported, sample),
        losses=None if settings.loss or kind == "auto" else losses,
        kinds=KINDS_BY_FORMAT.get(search.for_format or "") if kind == "auto" else None,
        time_limit=search.time_limit,
    )


def _with_gain(metric: Any, sample: Sample) -> Any:
    """NDCG is tuned with the gain that `evaluate` reports it with."""
    if not isinstance(metric, str) or "positions" in sample.options:
        return metric
    scorer = model_selection.get_scorer(metric)
    return replace(scorer, gain=metrics.usual_gain(sample.y)) if scorer.name == "ndcg" else metric


def _check_format(recipe: Recipe, kind: str | None, encoder: TableEncoder) -> None:
    wanted = recipe.search.for_format
    if wanted is None:
        return
    if encoder.texts or encoder.matches:
        raise InputError("No format can read text. Leave out `for_format`, or train without texts.")
    kind = "trees" if recipe.hyperparameters.given("increasing", "decreasing") else kind
    if kind not in ("auto", *KINDS_BY_FORMAT[wanted]):
        raise InputError(f"The format {wanted} cannot express this kind of model. Leave the kind to `for_format`.")


def directions_of(settings: Hyperparameters, encoder: TableEncoder) -> dict[int, int] | None:
    numbers = list(encoder.get_feature_names_out()[: len(encoder.means_)])
    column_of = {column_key(name): column for column, name in enumerate(numbers)}
    directions: dict[int, int] = {}
    for names, direction in ((settings.increasing, 1), (settings.decreasing, -1)):
        for name in names:
            if column_key(name) not in column_of:
                raise InputError(
                    f"{name!r} is no feature of numbers, so it has no direction. Those are {listed(numbers)}."
                )
            if directions.setdefault(column_of[column_key(name)], direction) != direction:
                raise InputError(f"{name!r} is both `increasing` and `decreasing`. Drop one.")
    return directions or None
