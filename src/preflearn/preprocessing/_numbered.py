"""SVMlight's features, which have numbers for names."""

import numpy as np
from scipy import sparse

from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Ints, Matrix
from preflearn.io import FileError, Table


def numbered_features(table: Table, indices: Ints, trained_base: int) -> Matrix:
    """Pick the features by their written number, so that the files' index bases need not agree."""
    if table.matrix is None:
        if table.origin == "files":
            raise FileError(table.path, "the model was trained on SVMlight data. Give it the same kind of data.")
        names = _columns_for(table, indices, trained_base)
        return sparse.csr_array(np.column_stack([table.numbers(name, allow_missing=True) for name in names]))
    matrix = table.matrix.copy()
    columns = indices - (table.index_base if table.origin == "files" else trained_base)
    matrix.resize(len(table), max(matrix.shape[1], int(columns.max(initial=0)) + 1) + 1)
    return matrix[:, columns]  # Column −1 is the empty one that was just added.


def _columns_for(table: Table, indices: Ints, index_base: int) -> list[str]:
    """Take the columns that are named by the features' numbers, or else all of them in order."""
    names = [str(index) for index in indices]
    counts_from_zero = index_base == 1 and "0" in table.columns  # As pandas names the columns of an array.
    if not counts_from_zero and set(names) <= set(table.columns):
        return names
    places = indices - index_base
    width = int(places.max()) + 1
    if len(table.columns) != width or _is_misnumbered(table.columns):
        raise InputError(
            f"The model was trained on the SVMlight features {index_base} to {indices.max()}, and the data frame "
            f"has {counted(len(table.columns), 'columns')}. "
            f"Name them by those numbers, or give just these {width}, in order."
        )
    return [table.columns[place] for place in places]


def _is_misnumbered(columns: list[str]) -> bool:
    """Numbers that are not simply the columns' places were meant as names, and so one is lacking."""
    return any(map(str.isdecimal, columns)) and columns != [str(place) for place in range(len(columns))]
