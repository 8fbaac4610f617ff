"""Predicting a part of the rows at a time, so that memory does not grow with the file."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from preflearn._utils.errors import RowsWarning
from preflearn._utils.types import Array
from preflearn.io import Reading, Source, Table, UnsettledError, read_in_parts
from preflearn.tables._problem import Problem
from preflearn.tables._result import recorded_warnings

_SPOOLED_BYTES = 8 << 20


def predict_in_parts(
    problem: Problem, predict: Callable[[Table], pl.DataFrame], paths: Sequence[Path], options: Reading
) -> Iterator[pl.DataFrame]:
    """Yield the results in parts, or nothing if the files must be read whole.

    The parts wait on disk until all are known, so that an error leaves no half output.
    """
    with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
        sizes = []
        n_rows = 0
        try:
            with recorded_warnings() as caught:
                for table in whole_groups(problem, read_in_parts(paths, options)):
                    results = predict(replace(table, first_row=n_rows))
                    sizes.append(spool.write(results.write_ipc(None).getvalue()))
                    n_rows += len(table)
        except UnsettledError:
            return
        _warn_once([warning.message for warning in caught], n_rows)
        spool.seek(0)
        yield from (pl.read_ipc(spool.read(size)) for size in sizes)


def whole_groups(problem: Problem, sources: Iterable[Source]) -> Iterator[Table]:
    """Hold back each part's last group, which may go on. Raise `UnsettledError` if a finished group returns."""
    held: tuple[Source, ...] = ()
    finished = np.zeros(0, dtype=np.uint64)
    for source in sources:
        table = Table((*held, source), roles=source.roles)
        groups = problem.lists(table)
        if groups is None:
            yield table
            continue
        runs = groups.rle().struct.unnest()
        hashes = runs["value"].hash().to_numpy()
        if hashes[-1] in hashes[:-1] or _contains(finished, hashes):
            raise UnsettledError(source.path, "the rows of a group lie apart.")
        finished = np.sort(np.concatenate([finished, np.sort(hashes[:-1])]), kind="stable")
        is_last = np.arange(len(table)) >= len(table) - runs["len"][-1]
        held = _filled(table.filter(is_last))
        if not is_last.all():
            yield replace(table, sources=_filled(table.filter(~is_last)))
    if held:
        yield Table(held, roles=held[0].roles)


def _contains(ordered: Array, values: Array) -> bool:
    return bool((np.searchsorted(ordered, values, "left") != np.searchsorted(ordered, values, "right")).any())


def _filled(table: Table) -> tuple[Source, ...]:
    return tuple(source for source in table.sources if len(source.frame))


def _warn_once(messages: list[Warning | str], n_rows: int) -> None:
    """Give the warnings of all parts as the whole file would have."""
    merged: dict[str, Warning | str] = {}
    for message in messages:
        if not isinstance(message, RowsWarning):
            merged[str(message)] = message
            continue
        count, _, problem, outcome = message.args
        if isinstance(earlier := merged.get(problem), RowsWarning):
            count += earlier.args[0]
            outcome = earlier.args[3]
        merged[problem] = RowsWarning(count, n_rows, problem, outcome)
    for message in merged.values():
        warnings.warn(message, stacklevel=2)
