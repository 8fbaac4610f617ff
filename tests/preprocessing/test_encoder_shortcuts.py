"""The encoder's quick paths give what the general ones do."""

import numpy as np
import polars as pl
import pytest

from preflearn.io import FileError, Table
from preflearn.preprocessing import TableEncoder
from preflearn.preprocessing._categories import _codes_of_tidied, learn_levels, level_codes

CELLS = ["red", "Red", " red", "new york", "New  York", "2", "2.0", "20", "N/A", "", "é", "a\u200bb", "ab", "x|y", None]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_levels_are_those_of_tidied_cells(dtype):
    rng = np.random.default_rng(0)

    def drawn(dtype):
        cells = [CELLS[place] for place in rng.integers(len(CELLS), size=3)]
        return Table.of_frame(pl.DataFrame({"c": pl.Series(cells, dtype=dtype)}))

    for _ in range(200):
        levels = learn_levels(drawn(dtype), "c", 1)
        new = drawn(pl.String)
        np.testing.assert_array_equal(level_codes(new, "c", levels), _codes_of_tidied(new, "c", levels, ()))


def test_typed_numbers_equal_written_ones():
    rows = pl.DataFrame({"a": [1, None, 3, 7], "b": [0.5, np.nan, None, 2.0], "c": [4, 5, 6, 8]})
    encoder = TableEncoder().fit(rows)
    np.testing.assert_array_equal(encoder.transform(rows), encoder.transform(rows.cast(pl.String)))
    with pytest.raises(FileError, match="'b' is not a number"):
        encoder.transform(rows.with_columns(b=np.inf))


def test_sparse_rows_hold_what_the_names_say():
    rng = np.random.default_rng(0)
    sizes = rng.choice([0.0, 1.5, np.nan], 600)
    towns = [f"t{row % 250}" if row % 50 else None for row in range(600)]
    colours = rng.choice(["red", "blue"], 600)
    encoder = TableEncoder(scale=False)
    X = encoder.fit_transform(pl.DataFrame({"size": sizes, "town": towns, "colour": colours}))
    expected = [np.where(np.isnan(sizes), np.nanmean(sizes), sizes), np.isnan(sizes)]
    for name in encoder.get_feature_names_out()[2:]:
        column, level = name.split("=")
        expected.append(np.array(towns if column == "town" else colours) == level)
    assert X.has_canonical_format
    np.testing.assert_allclose(X.toarray(), np.column_stack(expected))
