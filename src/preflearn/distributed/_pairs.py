"""Partitions of comparisons, each with the rows of X that it compares, wherever those lie."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.checks import check_pairs, check_rows_exist
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample, stacked
from preflearn._utils.types import Ints, MatrixLike
from preflearn.distributed._partitions import (
    ROW_NUMBERS,
    Delayed,
    compute,
    is_partitioned,
    later,
    naming_partition,
    row_blocks,
    row_offsets,
    samples_of,
)


def samples_of_pairs(X: Any, pairs: Any, options: dict[str, Any]) -> list[Delayed]:
    """Return a delayed `Sample` for each partition of the pairs. Those in memory get as many as X has."""
    blocks = row_blocks(X)
    offsets = row_offsets(X)
    if not is_partitioned(pairs):
        import dask.array as da

        pairs = check_pairs(pairs, None)[0]
        pairs = da.from_array(pairs, chunks=(math.ceil(len(pairs) / len(blocks)), 2))
    chunks = samples_of(pairs, pairs, options, "pairs")
    chunks = [later(_renumbered, number, offsets[-1])(chunk) for number, chunk in enumerate(chunks)]
    samples = []
    holders_of_chunks = compute([later(_holders, offsets)(chunk) for chunk in chunks])
    for chunk, holders in zip(chunks, holders_of_chunks, strict=True):
        rows = [later(_compared_rows, offsets[holder])(blocks[holder], chunk) for holder in holders]
        if rows:
            samples.append(later(_with_rows)(chunk, *rows))
    return samples


def among_compared(pairs: Ints) -> tuple[Ints, Ints]:
    """Return the numbers of the compared rows, and the pairs as places among those."""
    numbers, places = np.unique(pairs, return_inverse=True)
    return numbers, places.reshape(-1, 2)


def _renumbered(number: int, n_rows: int, chunk: Sample) -> Sample:
    pairs = np.zeros((0, 2), dtype=np.int64)
    if len(chunk.y):
        with naming_partition(number):
            pairs = check_pairs(chunk.y, None)[0]
            check_rows_exist(pairs, n_rows)
    numbers, places = among_compared(pairs)
    return Sample(None, places, chunk.options | {ROW_NUMBERS: numbers})


def _holders(offsets: Ints, chunk: Sample) -> list[int]:
    return np.unique(np.searchsorted(offsets, chunk.options[ROW_NUMBERS], side="right") - 1).tolist()


def _compared_rows(start: int, block: MatrixLike, chunk: Sample) -> MatrixLike:
    rows = chunk.options[ROW_NUMBERS] - start
    block = sparse.csr_array(block) if sparse.issparse(block) else block
    return take_rows(block, rows[(rows >= 0) & (rows < block.shape[0])])


def _with_rows(chunk: Sample, *rows: MatrixLike) -> Sample:
    return Sample(stacked(rows), chunk.y, chunk.options)
