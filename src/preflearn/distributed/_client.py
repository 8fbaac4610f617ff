"""Connect to a cluster, or start one on this machine."""

import importlib.metadata
import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from preflearn._utils.errors import InputError

_CONNECT_SECONDS = 10


@contextmanager
def cluster(scheduler: str | None, n_workers: int | None, memory: str | None) -> Iterator[None]:
    """Make it the one that Dask uses. Its failures come out as a `ValueError` with a remedy."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "Training on a cluster needs Dask. Install it with: pip install 'dask[dataframe,distributed]'"
        ) from None
    with ExitStack() as stack:
        if scheduler is None:
            workers = stack.enter_context(_local_cluster(n_workers, memory))
            client = stack.enter_context(distributed.Client(workers))
            client.run(_ignore_interrupts)
        else:
            _check_workers(stack.enter_context(_connect(scheduler)))
        try:
            yield
        except KeyboardInterrupt:
            logging.getLogger("asyncio").disabled = True  # It would report each abandoned task.
            raise
        except distributed.KilledWorker:
            raise InputError(
                "Workers died again and again on one task, most likely out of memory. Raise `worker_memory`, "
                "or write Parquet with smaller row groups. A group must fit in one worker."
            ) from None


def _local_cluster(n_workers: int | None, memory: str | None) -> Any:
    from dask.utils import parse_bytes
    from distributed import LocalCluster

    try:
        limit: Any = "auto" if memory is None else parse_bytes(memory)
    except ValueError:
        limit = 0
    if limit != "auto" and limit < 500e6:
        raise InputError(f"`worker_memory` must be a size of at least 500MB, such as 4GB; got {memory!r}.")
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=limit,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the workers too. The command closes them, so they need not each print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _connect(scheduler: str) -> Any:
    from distributed import Client

    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check the address, such as tcp://host:8786."
        ) from None


def _check_workers(client: Any) -> None:
    versions = client.run(importlib.metadata.version, "preflearn", on_error="return")
    wanted = importlib.metadata.version("preflearn")
    if odd := [worker for worker, version in versions.items() if version != wanted]:
        raise InputError(f"The worker {odd[0]} lacks preflearn {wanted}. Install that version on every worker.")
    if not versions:
        warnings.warn("The cluster has no workers yet. Waiting for some.", stacklevel=2)
