"""Small fast paths, each against the plain way."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from preflearn._utils.frames import call_with_room
from preflearn._utils.ids import canonical_ids
from preflearn.consensus._reliability import _squared_gram
from preflearn.io import Table
from preflearn.targets import Groups


@pytest.mark.parametrize("n_groups", [1, 7])
def test_rows_are_ordered_by_group_then_score_then_position(rng, n_groups):
    groups = Groups.of(rng.integers(n_groups, size=300), 300)
    scores = rng.choice([-np.inf, -1, -0.0, 0, 2.5, np.inf], 300)
    expected = sorted(range(300), key=lambda row: (groups.codes[row], -scores[row], row))
    assert groups.best_first(scores).tolist() == expected


@pytest.mark.parametrize(("cell", "tidy"), [(" a", "a"), ("a\u00a0b", "a b"), ("7.0", "7"), ("e\u0301", "é")])
def test_one_untidy_id_is_found_after_many_plain_ones(cell, tidy):
    table = Table.of_frame(pl.DataFrame({"id": [*map(str, range(3000)), cell]}))
    assert table.names("id").to_list() == [*map(str, range(3000)), tidy]


def test_a_column_of_whole_numbers_has_the_ids_of_its_cells():
    cells = [3, -20, None, 2**60]
    assert canonical_ids(pl.Series(cells)).to_list() == canonical_ids(cells).to_list()


@pytest.mark.parametrize("shape", [(3, 200), (200, 3)])
def test_either_gram_matrix_has_the_same_norm(rng, shape):
    matrix = rng.normal(size=shape) * (rng.random(shape) < 0.6)
    assert _squared_gram(sparse.csr_array(matrix)) == pytest.approx(np.sum((matrix.T @ matrix) ** 2))


def test_a_call_with_room_may_go_past_that_room():
    def depth(left):
        return left and 1 + call_with_room(depth, left - 1)

    assert call_with_room(depth, 5) == 5
