"""Training on a log of clicks a part at a time, so that memory grows only with its distinct results."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from preflearn.io import Reading, Table, UnsettledError, read_in_parts
from preflearn.tables._encoding import ignoring
from preflearn.tables._problem import Problem
from preflearn.tables._recipe import Recipe
from preflearn.tables._streaming import whole_groups
from preflearn.tables._trained import Trained
from preflearn.tables.problems._clicks import Clicks, suited_to
from preflearn.tables.problems._rank import Rank

_LONG_BYTES = 4 << 20


def train_if_long_log(
    given: Problem, paths: Sequence[Path], reading: Reading, recipe: Recipe
) -> tuple[Problem, Trained, Table] | None:
    """Return the resolved problem, its model, and the first part, which settled the roles.

    Return None for any other data, and for a log that must be read whole, as one whose showings lie apart.
    """
    if not isinstance(given, Rank) or sum(path.stat().st_size for path in paths if path.is_file()) < _LONG_BYTES:
        return None
    with suppress(UnsettledError, StopIteration):
        sources = read_in_parts(paths, reading)
        source = next(sources)
        first = ignoring(Table((source,), roles=source.roles, is_part=True), recipe.features)
        if isinstance(problem := suited_to(given, first, recipe.features), Clicks):
            problem = problem.resolved(first, recipe.features)
            parts = whole_groups(problem, itertools.chain([source], sources))
            return (
                problem,
                problem.train_on_parts((replace(part, ignored=first.ignored) for part in parts), recipe),
                first,
            )
    return None
