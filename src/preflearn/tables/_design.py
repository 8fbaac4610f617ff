"""The design of a choice survey, from a list of levels or items."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl

from preflearn import choice
from preflearn._utils.errors import InputError, counted
from preflearn._utils.options import Options, Value
from preflearn._utils.types import Array
from preflearn.io import Data, FileError, Reading, Role, Table, as_table, column_key, listed, read_as
from preflearn.tables._result import Result
from preflearn.tables.problems._fielded import DESIGN_COLUMNS, ITEM, NONE, RESERVED

_ATTRIBUTE = Role("attribute, factor, feature")
_LEVEL = Role("level, value")
_ITEMS = Role("item, items, name, feature, features, option, statement, claim")
_MOST_TERMS = 100
_MOST_ITEMS = 500
_MOST_ROWS = 50_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Designing(Options):
    """The options of `design_choices` and `design_best_worst`."""

    common = ("sets", "options", "versions", "none", "prohibit", "respondents")

    sets: Annotated[int, Value("N", least=1)] = 10
    """The questions for each respondent. By default 10."""
    options: Annotated[int | None, Value("N", least=2)] = None
    """The options in each. By default 3, and for MaxDiff 4."""
    versions: Annotated[int, Value("N", least=1)] = 6
    """How many different questionnaires. By default 6."""
    none: bool = False
    """Add the option "none" to every set."""
    prohibit: Annotated[Sequence[str], Value("A=X,B=Y")] = ()
    """Two levels that no option may have together."""
    respondents: Annotated[int, Value("N", least=1)] = 200
    """State the errors to expect from so many. By default 200."""
    seed: Annotated[int, Value("N", least=0)] = 0
    """The random seed. By default 0."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Design(Result):
    """A row per option: `version`, `set`, `option`, and a column per attribute, or `item`."""


def design_choices(
    levels: Data | Mapping[str, Sequence[Any]], *, reading: Reading | None = None, **options: Any
) -> Design:
    """Return a balanced, D-efficient design, for main effects of any size.

    `levels` is a table with the columns attribute and level, or maps each attribute to its levels. A table with one
    column lists items, and gets `design_best_worst`. The options are those of `Designing`.

    Examples
    --------
    >>> design_choices({"roast": ["light", "dark"], "price": [2, 3, 4]}, sets=6, versions=2).table.shape
    (36, 5)
    """
    if isinstance(levels, Mapping):
        levels = [{"attribute": name, "level": str(level)} for name, own in levels.items() for level in own]
    table = as_table(levels, reading or Reading())
    if len(table.columns) == 1:
        return design_best_worst(table, **options)
    request = Designing(**options)
    attributes, roles = _attributes(table)
    sizes = list(map(len, attributes.values()))
    shape = _shape(request, 3, sum(sizes) - len(sizes))
    if math.prod(sizes) < shape[2]:
        raise InputError(f"The levels make only {math.prod(sizes)} different options. Lower `options`.")
    names = [f"{name}={level}" for name, own in attributes.items() for level in own]
    is_prohibited = _prohibited(request.prohibit, names, np.repeat(np.arange(len(sizes)), sizes))
    plan = choice.plan_choices(sizes, shape, is_prohibited, np.random.default_rng(request.seed))
    if plan.n_faults:
        raise InputError(
            "The prohibitions leave too few different options to fill a set. Drop some, or lower `options`."
        )
    return _design(plan, attributes, request, read_as(table, roles))


def design_best_worst(items: Data | Sequence[str], *, reading: Reading | None = None, **options: Any) -> Design:
    """Return a MaxDiff design, in which the items are shown equally often, and so are their pairs.

    `items` is a list of two or more names, or a table with one column. The options are those of `Designing`.
    """
    if isinstance(items, list | tuple) and len(items) > 1 and all(isinstance(item, str) for item in items):
        items = [{ITEM: item} for item in items]
    table = as_table(items, reading or Reading())
    request = Designing(**options)
    if given := request.given("none", "prohibit"):
        raise InputError(f"`{min(given)}` does not apply to a list of items. Leave it out.")
    if len(table.columns) > 1:
        raise FileError(table.path, f"a list of items has one column, and this has {listed(table.columns)}. Keep one.")
    if table.origin == "files" and table.options.header_rows is None and not _ITEMS.is_named(table.columns[0]):
        message = f"{table.columns[0]!r} may be an item or a header. Pass `header_rows=0` for an item, or else 1."
        raise FileError(table.path, message)
    names = table.names(table.columns[0])
    table.refuse(~names.is_first_distinct(), "{} is listed twice. Remove one.", names)
    if len(names) > _MOST_ITEMS:
        raise FileError(table.path, f"there are {len(names):,} items, past the limit of {_MOST_ITEMS}. Split them.")
    shape = _shape(request, min(4, max(len(names) - 1, 3)), 0)
    if not 3 <= shape[2] <= len(names):
        raise InputError(
            f"MaxDiff shows from 3 items at a time up to all {len(names)}. Change `options`, or add items."
        )
    plan = choice.plan_best_worst(len(names), shape, np.random.default_rng(request.seed))
    return _design(plan, {ITEM: names.to_list()}, request, read_as(table, {"items": table.columns[0]}))


def _attributes(table: Table) -> tuple[dict[str, list[str]], dict[str, str]]:
    attribute = _ATTRIBUTE.guess(table, "attribute")
    level = _LEVEL.guess(table, "level")
    if attribute is None or level is None:
        raise FileError(table.path, "give the columns attribute and level, or for MaxDiff a single column of items.")
    written = table.text(attribute).forward_fill()  # A sheet often names each attribute only once.
    table.refuse(written.is_null(), f"{attribute!r} is empty. Fill it in.")
    rows = pl.DataFrame({"name": written, "key": map(column_key, written), "level": table.names(level)})
    is_repeat = ~rows.select(pl.struct("key", pl.col("level").str.to_lowercase()).is_first_distinct()).to_series()
    table.refuse(is_repeat, "the level {} is listed twice. Remove one.", rows["level"])
    table.refuse(rows["key"].is_unique(), "the attribute {} has only one level. Add another, or remove it.", written)
    table.refuse(rows["key"].is_in(RESERVED), "the survey's files need the name {} themselves. Rename it.", written)
    grouped = rows.group_by("key", maintain_order=True).agg(pl.first("name"), "level")
    if len(grouped) < 2:
        raise FileError(table.path, "there is only one attribute. Add another, or list the items alone for MaxDiff.")
    return dict(grouped.select("name", "level").rows()), {"attribute": attribute, "level": level}


def _shape(request: Designing, usual_options: int, n_terms: int) -> tuple[int, int, int]:
    shape = request.versions, request.sets, request.options or usual_options
    if math.prod(shape) > _MOST_ROWS:
        raise InputError(f"The design would have {math.prod(shape):,} rows, past {_MOST_ROWS:,}. Use fewer `versions`.")
    if n_terms > _MOST_TERMS:
        raise InputError(f"There are {n_terms:,} part-worths, past the limit of {_MOST_TERMS}. Use fewer levels.")
    return shape


def _prohibited(pairs: Sequence[str], names: list[str], attribute_of: Array) -> Array:
    """A level may hold a comma itself, so every comma is tried."""
    place_of = {"=".join(part.strip() for part in name.casefold().split("=")): at for at, name in enumerate(names)}
    is_prohibited = np.zeros((len(names), len(names)), dtype=bool)
    for pair in pairs:
        sides = ((pair[:at], pair[at + 1 :]) for at, mark in enumerate(pair) if mark == ",")
        keys = (["=".join(part.strip() for part in side.casefold().split("=")) for side in own] for own in sides)
        places = next(([place_of[key] for key in own] for own in keys if set(own) <= place_of.keys()), None)
        if places is None or attribute_of[places[0]] == attribute_of[places[1]]:
            example = f"{names[0]},{names[-1]}"
            raise InputError(f"{pair!r} does not name levels of two attributes. Write it as in `prohibit={example!r}`.")
        is_prohibited[*places] = True
    return is_prohibited


def _design(plan: "choice.Plan", attributes: dict[str, list[str]], request: Designing, read: list[str]) -> Design:
    terms = [f"{name}={level}" for name, own in attributes.items() for level in own[1:]]
    information = plan.information()
    values, vectors = np.linalg.eigh(information)
    if values[0] < 1e-9:
        unknown = listed(np.compress(np.abs(vectors[:, 0]) > 1e-4, terms).tolist())
        remedy = "Use more `sets` or `versions`" + ", or prohibit less" * bool(request.prohibit)
        raise InputError(f"This design cannot tell apart the effects of {unknown}. {remedy}.")
    n_versions, n_sets, n_options, _ = plan.levels.shape
    is_best_worst = len(attributes) == 1
    # A worst pick is a second answer, among one option fewer. Picks of "none" say nothing of the levels.
    answers = 2 - 1 / (n_options - 1) ** 2 if is_best_worst else n_options / (n_options + request.none)
    errors = np.sqrt(np.linalg.inv(information).diagonal() / (request.respondents * n_sets * answers))
    places = np.indices(plan.levels.shape[:3]).reshape(3, -1) + 1
    rows = pl.DataFrame(dict(zip(DESIGN_COLUMNS, places, strict=True))).with_columns(
        pl.Series(name, own).gather(plan.levels[..., at].ravel()) for at, (name, own) in enumerate(attributes.items())
    )
    if request.none:
        nones = rows.filter(option=1).select("version", "set", option=pl.lit(NONE))
        rows = pl.concat([rows.cast({"option": pl.String}), nones], how="diagonal").sort(
            "version", "set", maintain_order=True
        )
    notes = [
        f"{counted(n_versions, 'versions')} of {counted(n_sets, 'sets')}. The D-efficiency is {plan.efficiency():.0%}.",
        f"With {counted(request.respondents, 'respondents')}, expect a part-worth to be known within about "
        f"±{1.96 * np.median(errors):.2f} (95%), and the least sure, {terms[errors.argmax()]!r}, within "
        f"±{1.96 * errors.max():.2f}. Strong or varied tastes widen that. Four times as many respondents halve it.",
    ]
    if is_best_worst and (showings := n_sets * n_options / plan.sizes[0]) < 3:
        needed = math.ceil(3 * plan.sizes[0] / n_options)
        notes.append(f"A respondent sees each item {showings:.1f} times. For scores per person, use `sets={needed}`.")
    facts = {"efficiency": plan.efficiency(), "standard_errors": dict(zip(terms, errors.tolist(), strict=True))}
    return Design(rows=rows, notes=notes, read_as=read, facts=facts)
