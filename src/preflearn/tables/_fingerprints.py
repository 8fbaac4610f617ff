"""Recognise the files and rows that a model was trained on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.types import Array, Matrix
from preflearn.tables._trained import Training

_SAMPLED_BYTES = 1 << 20
_KEPT_ROWS = 1000
_CHUNK_VALUES = 1 << 20
_FEWEST_SEEN = 5
_LEAST_EXCESS = 0.1  # A share of the rows.


def file_fingerprints(paths: Sequence[Path]) -> dict[str, str]:
    """Name files by a hash of their size and their two ends, which costs nothing for a large one."""
    found = {}
    for path in filter(Path.is_file, paths):
        size = path.stat().st_size
        with path.open("rb") as stream:
            start = stream.read(_SAMPLED_BYTES)
            stream.seek(max(0, size - _SAMPLED_BYTES))
            found[hashlib.sha256(b"%d" % size + start + stream.read()).hexdigest()[:16]] = path.name
    return found


def row_fingerprints(X: Matrix) -> Array:
    """Return a number per row that equal rows share, on any machine and in any order of the rows."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        sums = np.append(np.uint64(0), np.cumsum(_hashed(X.data, X.indices)))
        return sums[X.indptr[1:]] - sums[X.indptr[:-1]]
    X = np.reshape(X, (len(X), -1))
    chunks = np.array_split(X, 1 + X.size // _CHUNK_VALUES)
    return np.concatenate([_hashed(chunk, np.arange(X.shape[1])).sum(axis=1) for chunk in chunks])


def target_fingerprints(y: Any) -> Array:
    if sparse.issparse(y) or np.asarray(y).dtype.kind in "biuf":
        return row_fingerprints(y)
    return row_fingerprints(np.unique(np.asarray(y).astype(str), return_inverse=True)[1])


def kept_fingerprints(fingerprints: Array) -> dict[str, Any]:
    """Return the fields of `Training` by which `overlap_warning` knows these rows."""
    distinct, counts = np.unique(fingerprints, return_counts=True)
    return {
        "row_fingerprints": distinct[counts == 1][:_KEPT_ROWS],
        "repeated_share": float(counts[counts > 1].sum() / len(fingerprints)),
    }


def overlap_warning(training: Training, paths: Sequence[Path], fingerprints: Array | None) -> str | None:
    """Rows of few distinct values recur by chance, so it takes more overlap than the training rows had themselves."""
    remedy = "so these figures are too good. Use rows that it has not seen."
    if names := [name for digest, name in file_fingerprints(paths).items() if digest in training.files]:
        return f"The model was trained on {names[0]}, {remedy}"
    known = training.row_fingerprints
    if known is None or fingerprints is None or not len(known):
        return None
    sampled = fingerprints[fingerprints <= known[-1]]
    n_seen = np.isin(sampled, known).sum()
    if n_seen < _FEWEST_SEEN or n_seen / len(sampled) < training.repeated_share + _LEAST_EXCESS:
        return None
    return f"The model was trained on about {n_seen / len(sampled):.0%} of these rows, {remedy}"


def _hashed(values: Array, columns: Array) -> Array:
    """Mix each value's bits with its column, as SplitMix64 does. Zero gives zero, so sparse rows equal dense ones."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.nan_to_num(np.round(values * 1.0, 6).astype(np.float32), nan=np.inf) + np.float32(0)
    bits = rounded.view(np.uint32).astype(np.uint64) * (
        columns.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C16) + np.uint64(1)
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits
