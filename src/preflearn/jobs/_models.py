"""From --model and its settings to a fitted estimator."""

from typing import Any

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array
from preflearn.estimators import LINEAR_SETTINGS, MarginMachine
from preflearn.io import FileError, Table, listed, name_key
from preflearn.jobs._settings import Settings
from preflearn.model_selection import FoldModel, fit_and_test, forward_splits, get_scorer
from preflearn.preprocessing import TableEncoder
from preflearn.scorers import Trees

SEARCH_SETTINGS = ("model", "metric", "cv", "valid", "time_limit", "n_trees", "increasing", "decreasing")
_FLAGS = {"n_trees": "--trees", "n_components": "--components", "C": "-C"}


def check_model_settings(settings: Settings) -> None:
    """Refuse the settings that this kind of model would ignore."""
    model = settings.model or "margin"
    constraints, linear = ("increasing", "decreasing"), sorted(LINEAR_SETTINGS & vars(settings).keys())
    has_constraints = bool(settings.given(*constraints))
    ignored = {
        "margin": ("time_limit", "n_trees", *constraints),
        "gp": ("time_limit", "n_trees", *constraints),
        "trees": ("time_limit", *linear),
        "auto": ("n_trees", "C", *(linear if has_constraints else ())),
    }
    for name in settings.given(*ignored[model]):
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        takers = " or ".join(kind for kind in ignored if name not in ignored[kind] and kind != "gp")
        raise InputError(f"{flag} does not apply to this model. Leave it out, or use --model {takers}.")
    if settings.metric is not None:
        get_scorer(settings.metric)  # Refuses scikit-learn's names, which suit only some of the tasks.
    if settings.cv is not None and settings.valid is not None:
        raise InputError("--cv holds out folds, and --valid a file. Drop one of them.")
    if settings.cv == 1:
        raise InputError("--cv takes 2 or more folds, or 0 to hold nothing out.")
    if settings.cv == 0 and (settings.metric or settings.model == "auto"):
        raise InputError("--metric and --model auto need held-out rows. Leave out --cv 0.")


def set_scorer(machine: Any, settings: Settings, encoder: TableEncoder) -> None:
    if settings.model == "trees" or settings.increasing or settings.decreasing:
        machine.set_params(scorer=Trees(settings.n_trees, monotone=_directions(settings, encoder)))


def fit_model(machine: Any, settings: Settings, losses: Any, sample: Sample, cv: Any) -> tuple[Any, list[FoldModel]]:
    """Search as --model says, and return the model with those of its folds. C is tuned unless it is given."""
    is_tuned = isinstance(machine, MarginMachine) and settings.model != "trees" and settings.C is None
    if cv == 0 and (is_tuned or stops_early(machine)):
        raise InputError("With --cv 0 nothing can be tuned. Pass -C or --trees, or leave it out.")
    search: Any = "auto" if settings.model == "auto" else "C" if is_tuned else None
    losses = None if settings.loss or search != "C" else losses
    options = {"scoring": settings.metric, "losses": losses, "time_limit": settings.time_limit}
    return fit_and_test(machine, sample, cv, search=search, **options)[:2]


def stops_early(machine: Any) -> bool:
    scorer = getattr(machine, "scorer", None)
    return scorer == "trees" or (isinstance(scorer, Trees) and scorer.n_trees is None)


def splits_for(settings: Settings, table: Table, groups: Array | None) -> Any:
    """Return the `cv` that --valid, --time and --cv mean. The table has a row per target."""
    if settings.valid is not None:
        is_held_out = np.arange(len(table)) >= len(table) - len(table.sources[-1].frame)
        if groups is not None and (shared := set(groups[is_held_out]) & set(groups[~is_held_out])):
            raise FileError(
                settings.valid,
                f"the training data has the groups {listed(sorted(shared), 3)} too. Give each group to one file.",
            )
        return [(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))]
    if settings.cv == 0 or settings.time is None:
        return settings.cv
    return forward_splits(table.times(settings.time), groups, settings.cv)


def _directions(settings: Settings, encoder: TableEncoder) -> dict[int, int] | None:
    numbers = list(encoder.get_feature_names_out()[: len(encoder.means_)])
    column_of = {name_key(name): column for column, name in enumerate(numbers)}
    directions: dict[int, int] = {}
    for names, direction in ((settings.increasing, 1), (settings.decreasing, -1)):
        for name in names:
            if name_key(name) not in column_of:
                raise InputError(
                    f"{name!r} is no feature of numbers, so it has no direction. Those are {listed(numbers)}."
                )
            if directions.setdefault(column_of[name_key(name)], direction) != direction:
                raise InputError(f"{name!r} is both --increasing and --decreasing. Drop one.")
    return directions or None
