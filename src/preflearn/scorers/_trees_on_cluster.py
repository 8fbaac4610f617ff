"""Boosting on Dask's workers, which sum their histograms through LightGBM's own network."""

from __future__ import annotations

import socket
from collections import defaultdict
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any
from urllib.parse import urlparse

import numpy as np

from preflearn import risk
from preflearn._utils.arrays import offsets_of
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.sample import stacked
from preflearn.losses import Loss
from preflearn.preferences import Blocks, Preferences
from preflearn.scorers._boosting import Boosted, Booster, best_number_of_rounds
from preflearn.scorers._folds import make_folds

if TYPE_CHECKING:
    from preflearn.distributed import Delayed, Part

_PARTS = 5  # One of them is held out to stop early.
_TIME_OUT_MINUTES = 5


def boost_on_cluster(
    parts: list[Delayed], loss: Loss, settings: dict[str, Any], n_rounds: int | None
) -> tuple[Boosted, int]:
    """Return the trees and their number. Unless that is given, a first fit stops early to find it."""
    client = _client()
    futures = client.compute(parts)
    by_worker = _by_worker(client, futures)

    def start(holds_out: bool) -> list[Any]:
        ports = client.run(_free_port, workers=list(by_worker))
        actors = [
            client.submit(_Worker, own, loss, holds_out, actor=True, workers=[worker], pure=False)
            for worker, own in by_worker.items()
        ]
        actors = client.gather(actors)
        curvature, n_rows = np.sum([actor.start().result() for actor in actors], axis=0)
        network = {
            "tree_learner": "data",
            "machines": ",".join(f"{urlparse(worker).hostname}:{ports[worker]}" for worker in by_worker),
            "num_machines": len(by_worker),
            "pre_partition": True,
            "time_out": _TIME_OUT_MINUTES,
        }
        _together(
            actor.connect(
                settings | (network | {"local_listen_port": ports[worker]} if len(actors) > 1 else {}),
                curvature / n_rows,
            )
            for actor, worker in zip(actors, by_worker, strict=True)
        )
        return actors

    if n_rounds is None:
        trial = start(holds_out=True)
        n_rounds = best_number_of_rounds(lambda count: sum(_together(actor.boost(count) for actor in trial)))
        _together(actor.finish(None) for actor in trial)
    final = start(holds_out=False)
    _together(actor.boost(n_rounds) for actor in final)
    return _together(actor.finish(n_rounds) for actor in final)[0], n_rounds


class _Worker:
    """All the partitions of one worker. As an actor it has a thread of its own, to which LightGBM's network belongs."""

    def __init__(self, parts: list[Part], loss: Loss, holds_out: bool) -> None:
        self._X = stacked([part.features for part in parts])
        starts = offsets_of(np.array([part.features.shape[0] for part in parts]))
        moved = (
            replace(part.blocks, nodes=part.blocks.nodes + start) for part, start in zip(parts, starts, strict=False)
        )
        preferences = Preferences(reduce(Blocks.joined, moved), int(starts[-1]))
        self._objective = risk.Objective(preferences, loss)
        self._held_out = None
        if holds_out:
            folds = make_folds(preferences, starts[-1], _PARTS, np.random.RandomState(0))
            if not folds:
                raise NoPreferenceError("A worker has too few rows to hold any out. Set n_trees, or use fewer workers.")
            self._objective, self._held_out = (risk.Objective(part, loss) for part in folds[0])

    def start(self) -> tuple[float, int]:
        """Return the summed curvature at the start and the rows that have any, since all must scale costs alike."""
        result = self._objective(np.zeros(self._X.shape[0]))
        return float(result.damped().curvature.sum()), int(np.count_nonzero(result.gradient + result.curvature))

    def connect(self, settings: dict[str, Any], mean_curvature: float) -> None:
        self._booster = Booster(self._X, self._objective, self._held_out, settings, mean_curvature)

    def boost(self, n_rounds: int) -> float:
        return self._booster.boost(n_rounds)

    def finish(self, n_rounds: int | None) -> Boosted | None:
        result = None if n_rounds is None else self._booster.result(n_rounds)
        self._booster.leave_network()
        return result


def _client() -> Any:
    import distributed

    try:
        return distributed.get_client()
    except ValueError:
        raise InputError("Trees train on Dask through its workers. Start a distributed.Client, or compute X.") from None


def _by_worker(client: Any, futures: list[Any]) -> dict[str, list[Any]]:
    import distributed

    distributed.wait(futures)
    holders = client.who_has(futures)
    by_worker = defaultdict(list)
    for future in futures:
        by_worker[min(holders[future.key])].append(future)
    return dict(sorted(by_worker.items()))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def _together(calls: Any) -> list[Any]:
    """Make every call before waiting for any, as the workers wait for each other."""
    return [call.result() for call in list(calls)]
