"""From --model and its settings to a fitted estimator."""

import warnings
from typing import Any

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Matrix
from preflearn.estimators import LINEAR_SETTINGS, MarginMachine
from preflearn.io import listed, name_key
from preflearn.jobs._settings import Settings
from preflearn.model_selection import autotune, tune
from preflearn.preprocessing import TableEncoder
from preflearn.scorers import Trees

SEARCH_SETTINGS = ("model", "metric", "time_limit", "n_trees", "increasing", "decreasing")
_FLAGS = {"n_trees": "--trees", "n_components": "--components", "C": "-C"}


def check_model_settings(settings: Settings) -> None:
    """Refuse the settings that this kind of model would ignore."""
    model = settings.model or "margin"
    constraints, linear = ("increasing", "decreasing"), sorted(LINEAR_SETTINGS & vars(settings).keys())
    has_constraints = bool(settings.given(*constraints))
    ignored = {
        "margin": ("time_limit", "n_trees", *constraints),
        "gp": ("time_limit", "n_trees", "metric", *constraints),
        "trees": ("time_limit", "metric", *linear),
        "auto": ("n_trees", "C", *(linear if has_constraints else ())),
    }
    for name in settings.given(*ignored[model]):
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        takers = " or ".join(kind for kind in ignored if name not in ignored[kind] and kind != "gp")
        raise InputError(f"{flag} does not apply to this model. Leave it out, or use --model {takers}.")
    if settings.metric is not None and settings.C is not None:
        raise InputError("--metric is what tuning aims at, and with -C nothing is tuned. Drop one of them.")


def set_scorer(machine: Any, settings: Settings, encoder: TableEncoder) -> None:
    if settings.model == "trees" or settings.increasing or settings.decreasing:
        machine.set_params(scorer=Trees(settings.n_trees, monotone=_directions(settings, encoder)))


def fit_model(machine: Any, settings: Settings, losses: Any, X: Matrix, y: Any, options: dict[str, Any]) -> Any:
    """Search as --model says. A linear or kernel model's C is tuned unless it is given."""
    if settings.model == "auto":
        return autotune(machine, X, y, scoring=settings.metric, time_limit=settings.time_limit, **options)
    if not isinstance(machine, MarginMachine) or settings.model == "trees" or settings.C is not None:
        return machine.fit(X, y, **options)
    try:
        return tune(machine, X, y, scoring=settings.metric, losses=None if settings.loss else losses, **options)
    except NoPreferenceError:
        machine.fit(X, y, **options)
        warnings.warn(f"There is too little data to tune C, so it is {machine.C:g}.", stacklevel=2)
        return machine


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
