"""The ids of users and items, of which 2, 2.0 and "2" are one."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from preflearn._utils.errors import RowsWarning, some_names
from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array, Ints
from preflearn.targets import Groups


class Index:
    """Finds ids among the known ones, in a time that does not depend on how many those are."""

    def __init__(self, known: Array) -> None:
        self.known = known
        self._row_of = {one: row for row, one in enumerate(known.tolist())}

    def rows(self, ids: Any, size: int | None = None) -> Ints:
        """Return each id's place, or −1."""
        asked = Groups.of(ids, len(ids) if size is None else size)
        rows = np.array([self._row_of.get(one, -1) for one in asked.ids.tolist()], dtype=np.int64)
        is_missed = rows < 0
        if is_missed.any():  # Most ids come as they are known, which is far quicker to look up.
            rows[is_missed] = [self._row_of_canonical.get(one, -1) for one in canonical_ids(asked.ids[is_missed])]
        return rows[asked.codes]

    @cached_property
    def _row_of_canonical(self) -> dict[str, int]:
        return {one: row for row, one in enumerate(canonical_ids(self.known))}


def group_ids(ids: Any, size: int) -> Groups:
    """Number the distinct ids. One that is spelled in several ways keeps one of its spellings."""
    spellings = Groups.of(ids, size)
    if spellings.ids.dtype.kind in "iuf":
        return spellings
    canonical = canonical_ids(spellings.ids).to_numpy()
    _, first, same = np.unique(canonical, return_index=True, return_inverse=True)
    kept, codes = np.unique(first[same], return_inverse=True)
    return Groups(spellings.ids[kept], codes[spellings.codes])


def warn_of_unknown(ids: Any, rows: Ints, kind: str, outcome: str) -> None:
    """`rows` are the ids' places among the known ones."""
    if (rows < 0).any():
        asked = Groups.of(ids, len(rows))
        unknown = some_names(asked.ids[np.unique(asked.codes[rows < 0])], 3)
        problem = f"rows have an unknown {kind}"
        warnings.warn(RowsWarning(int(np.sum(rows < 0)), len(rows), problem, f": {unknown}. {outcome}"), stacklevel=3)
