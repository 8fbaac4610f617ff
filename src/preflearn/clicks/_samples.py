"""From the arguments of `fit` for a log to those for its distinct results, in memory or on a cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.arrays import offsets_of
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample, stacked
from preflearn._utils.types import Array, Ints, Matrix, MatrixLike
from preflearn.clicks._examination import Examination
from preflearn.clicks._log import SAMPLED_COUNTS, ClickLog
from preflearn.distributed import Delayed, compute, later, persist, regroup
from preflearn.targets import Groups

AsNumbers = Callable[[MatrixLike], Matrix]


class Merged(NamedTuple):
    sample: Sample
    rows: Ints
    """The row of the log that stands for each result."""
    examination: Examination


class _Part(NamedTuple):
    log: ClickLog
    X: MatrixLike
    """A row per result."""


def merged(sample: Sample, numbers: Matrix, position_bias: Any, earlier: Examination | None = None) -> Merged:
    """`numbers` is X as numbers. `earlier` is the curve of a stream's earlier chunks."""
    log = ClickLog.of(sample.y, fingerprints_of(numbers), **sample.options)
    rows = log.first_rows
    examination = log.examination(numbers[rows], position_bias, earlier)
    return Merged(Sample(take_rows(sample.X, rows), *log.targets(examination)), rows, examination)


def merged_partitions(
    samples: list[Delayed], plain: Callable[[Sample], Sample], as_numbers: AsNumbers, position_bias: Any
) -> tuple[list[Delayed], Examination]:
    """Bring each query's rows together and merge them there. The curve is learned here, from a share of the queries.

    `plain` leaves nothing but features in a sample's X.
    """
    samples = [later(plain)(sample) for sample in samples]
    found = compute([later(_survey)(sample) for sample in samples])
    samples = [sample for sample, one in zip(samples, found, strict=True) if one is not None]
    queries, first_positions = zip(*filter(None, found), strict=True)
    samples = regroup(samples, list(queries), _queries)
    parts = persist([later(_counted, as_numbers, int(min(first_positions) < 1))(sample) for sample in samples])
    share = SAMPLED_COUNTS / sum(compute([later(_size)(part) for part in parts]))
    sampled = compute([later(_sampled, share)(part) for part in parts])
    starts = offsets_of(np.array([len(part.log.first_rows) for part in sampled]))[:-1]
    log = ClickLog.joined([part.log.renumbered(start) for part, start in zip(sampled, starts, strict=True)])
    numbers = as_numbers(stacked([part.X for part in sampled]))
    examination = log.examination(numbers[log.first_rows], position_bias)
    return [later(_targets, examination, number)(part) for number, part in enumerate(parts)], examination


def fingerprints_of(X: Matrix) -> Array:
    """Return a number per row that only rows with the very same values share."""
    if not sparse.issparse(X):
        return pl.DataFrame(X, orient="row").hash_rows().to_numpy()
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.eliminate_zeros()
    hashes = pl.DataFrame({"column": X.indices.astype(np.int64), "value": X.data}).hash_rows().to_numpy()
    sums = np.append(np.uint64(0), np.cumsum(hashes))
    return sums[X.indptr[1:]] - sums[X.indptr[:-1]]


def _queries(sample: Sample) -> Groups:
    queries = sample.options.get("queries")
    return Groups.of(sample.options.get("groups") if queries is None else queries, sample.X.shape[0])


def _survey(sample: Sample) -> tuple[Array, float] | None:
    return (_queries(sample).ids, np.min(np.asarray(sample.options["positions"]))) if sample.X.shape[0] else None


def _counted(as_numbers: AsNumbers, shift: int, sample: Sample) -> _Part:
    options = sample.options | {"positions": np.asarray(sample.options["positions"]) + shift}
    log = ClickLog.of(sample.y, fingerprints_of(as_numbers(sample.X)), **options)
    return _Part(log.renumbered(0), take_rows(sample.X, log.first_rows))


def _size(part: _Part) -> int:
    return len(part.log.counts)


def _sampled(share: float, part: _Part) -> _Part:
    log = part.log.of_first_queries(int(np.ceil(share * len(part.log.counts))))
    return _Part(log, take_rows(part.X, log.first_rows))


def _targets(examination: Examination, number: int, part: _Part) -> Sample:
    sample = Sample(part.X, *part.log.targets(examination))
    groups = sample.options["groups"] + (number << 32)  # Lists are numbered from 0 in each partition.
    return replace(sample, options=sample.options | {"groups": groups})
