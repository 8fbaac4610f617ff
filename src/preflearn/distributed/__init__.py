"""Rows that stay on Dask's workers. Nothing here is public, and Dask is imported only once its data turns up."""

from preflearn.distributed._client import cluster
from preflearn.distributed._oracle import ClusterOracle
from preflearn.distributed._pairs import among_compared
from preflearn.distributed._part import Part
from preflearn.distributed._partitions import (
    ROW_NUMBERS,
    Delayed,
    Partitions,
    compute,
    is_partitioned,
    later,
    n_rows_of,
    persist,
)
from preflearn.distributed._predicting import by_partition
from preflearn.distributed._supervised import Supervised, Supervisor, describe_partitions, partitions_of

__all__ = [
    "ROW_NUMBERS",
    "ClusterOracle",
    "Delayed",
    "Part",
    "Partitions",
    "Supervised",
    "Supervisor",
    "among_compared",
    "by_partition",
    "cluster",
    "compute",
    "describe_partitions",
    "is_partitioned",
    "later",
    "n_rows_of",
    "partitions_of",
    "persist",
]
