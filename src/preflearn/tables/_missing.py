"""Rows that lack a value which a task needs."""

from collections.abc import Mapping, Sequence

import numpy as np

from preflearn._utils.types import Array, Mask
from preflearn.io import FileError, Table, listed, question_far_codes
from preflearn.tables._features import Features


def complete_rows(table: Table, missing: Mapping[str, Mask], units: Array | None = None) -> Table:
    """Refuse the first such row, unless the user skips them. `missing` is by column. Rows of one unit go together."""
    missing = {name: mask for name, mask in missing.items() if mask.any()}
    if not missing:
        return table
    if not table.options.skip_incomplete:
        name, mask = next(iter(missing.items()))
        table.refuse(mask, f"{name!r} has no value. Fill it in, or pass `skip_incomplete` to leave out such rows.")
    is_skipped = np.any(list(missing.values()), axis=0)
    if units is not None:
        is_skipped = np.isin(units, units[is_skipped])
    if is_skipped.all() and not table.is_part:
        raise FileError(table.path, f"every row lacks one of {listed(missing)}. Leave out a column with `ignore`.")
    where = "" if units is None else "of sets "
    return table.skipping(is_skipped, f"{where}that lack {listed(missing)}")


def missing_numbers(table: Table, name: str) -> Mask:
    values, is_bad = table.parse(name, "numbers")
    return np.isnan(values) & ~is_bad


def question_targets(table: Table, names: Sequence[str], features: Features, skips: str = "`skip_incomplete`") -> None:
    """Refuse a code such as 99 among grades, unless the user calls the column one of amounts."""
    amounts = table.matching(*features.number)
    for name in names if table.matrix is None else ():
        if name not in amounts:
            question_far_codes(table, name, table.parse(name, "numbers")[0], skips=skips)
