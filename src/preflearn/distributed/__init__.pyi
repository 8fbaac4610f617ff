from ._client import cluster
from ._oracle import ClusterOracle
from ._pairs import among_compared
from ._part import Part
from ._partitions import ROW_NUMBERS, Delayed, Partitions, compute, is_partitioned, later, n_rows_of, persist
from ._predicting import by_partition
from ._regroup import regroup
from ._supervised import Supervised, Supervisor, describe_partitions, partitions_of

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
    "regroup",
]
