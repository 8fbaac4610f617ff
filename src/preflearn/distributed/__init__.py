"""Rows that stay on Dask's workers. Nothing here is public, and Dask is imported only once its data turns up."""

from preflearn.distributed._client import cluster
from preflearn.distributed._oracle import ClusterOracle
from preflearn.distributed._part import Part
from preflearn.distributed._partitions import Delayed, Partitions, compute, is_partitioned, later, persist, samples_of
from preflearn.distributed._predicting import by_partition
from preflearn.distributed._regroup import regroup

__all__ = [
    "ClusterOracle",
    "Delayed",
    "Part",
    "Partitions",
    "by_partition",
    "cluster",
    "compute",
    "is_partitioned",
    "later",
    "persist",
    "regroup",
    "samples_of",
]
