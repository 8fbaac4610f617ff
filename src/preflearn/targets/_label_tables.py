"""Tables with a row per instance and a column per label, most of whose cells are 0."""

from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError
from preflearn._utils.types import Matrix

PRIMARY = 2
SECONDARY = 1


def check_label_sets(Y: Any, name: str = "Y") -> Matrix:
    """Return a CSR matrix whose stored entries are the labels of each row."""
    return _as_table(Y, name, (1,), "1 where the row has the label and 0 elsewhere")


def check_layers(Y: Any, name: str = "Y") -> Matrix:
    """Return a CSR matrix of 2 for each row's one primary category and 1 for its secondary ones."""
    table = _as_table(Y, name, (PRIMARY, SECONDARY), "2 for the primary category, 1 for secondary ones and 0 elsewhere")
    counts = (table == PRIMARY).sum(axis=1)
    if (counts != 1).any():
        row = int(np.argmax(counts != 1))
        raise InputError(f"Row {row} of {name} has {counts[row]} primary categories. Mark exactly one with 2.")
    return table


def _as_table(Y: Any, name: str, allowed: tuple[int, ...], form: str) -> Matrix:
    if not sparse.issparse(Y):
        Y = np.asarray(Y)
        Y = Y if Y.dtype.kind in "biu" else as_floats(Y, name)
    if Y.ndim != 2 or 0 in Y.shape:
        raise InputError(f"{name} must have a row per instance and a column per label; got shape {Y.shape}.")
    table = sparse.csr_array(Y, copy=True)
    table.check_format()
    table.sum_duplicates()
    table.eliminate_zeros()
    is_odd = ~np.isin(table.data, allowed)
    if is_odd.any():
        row = np.searchsorted(table.indptr, np.argmax(is_odd), side="right") - 1
        raise InputError(f"{name} has the value {table.data[is_odd][0]:g} in row {row}. Use {form}.")
    return table.astype(np.int8)


def check_partial_label_sets(Y: Any, name: str = "Y") -> tuple[Matrix, Matrix]:
    """Like `check_label_sets`, where NaN marks an unknown label. Return the labels, and the unknown cells."""
    if not sparse.issparse(Y):
        Y = np.asarray(Y)
        Y = Y if Y.dtype.kind in "biu" else as_floats(Y, name, allow_nan=True)
    if Y.ndim != 2 or Y.dtype.kind != "f":
        table = check_label_sets(Y, name)
        return table, sparse.csr_array(table.shape, dtype=np.int8)
    known = sparse.csr_array(Y, copy=True)
    unknown = known.copy()
    unknown.data = np.isnan(unknown.data)
    known.data[unknown.data] = 0
    return check_label_sets(known, name), check_label_sets(unknown, name)
