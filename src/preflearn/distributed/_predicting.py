"""Predictions for Dask collections, partition by partition."""

import copy
import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array
from preflearn.distributed._partitions import is_partitioned, later, row_blocks

Method = TypeVar("Method", bound=Callable[..., Any])


def by_partition(method: Method) -> Method:
    """Let a method with one result per row of X return a lazy Dask array for a Dask X."""

    @functools.wraps(method)
    def mapped(self: Any, X: Any) -> Any:
        if not is_partitioned(X):
            return method(self, X)
        import dask.array as da

        check_is_fitted(self)
        with warnings.catch_warnings(action="ignore"):  # This row has no feature names.
            example = method(self, np.zeros((1, self.n_features_in_)))
        if isinstance(example, list):
            raise InputError(f"{method.__name__} has a result per target, which Dask cannot hold. Use map_partitions.")
        blocks = row_blocks(X)
        task = later(_apply, mapped, copy.copy(self), example[:0])
        sizes = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(blocks)
        parts = [
            da.from_delayed(task(block), (size, *example.shape[1:]), meta=example[:0])
            for block, size in zip(blocks, sizes, strict=True)
        ]
        return da.concatenate(parts, allow_unknown_chunksizes=True)

    return cast(Method, mapped)


def _apply(method: Callable[..., Array], estimator: Any, empty: Array, block: Any) -> Array:
    return method(estimator, block) if block.shape[0] else empty
