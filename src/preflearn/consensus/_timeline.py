"""The order in which contests are taken in, and forecasts of each from those before it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._contests import Contests
from preflearn.consensus._dynamics import DynamicsSearch, stages
from preflearn.consensus._filter import Dynamics, Filtered

Run = Callable[[Contests], Filtered]


class Timeline:
    """Contests of one time are ordered by their `digests`, and forecast together. Without those they stay as given."""

    def __init__(self, contests: Contests, digests: Array | None) -> None:
        self.order = np.lexsort((contests.times,) if digests is None else (digests, contests.times))
        self.played = contests[self.order]
        times = self.played.times
        self._n_earlier = np.arange(len(times)) if digests is None else np.searchsorted(times, times)

    def learn(
        self, kinds: Ints, n_kinds: int, drift: float | str, known_stages: list[Floats]
    ) -> tuple[Floats, Dynamics, Floats]:
        """Return each side's chance to win outright, the last settings, and the offsets of each stage."""
        size = len(self.played)
        offsets = list(known_stages)
        win = []
        for stage, bounds in enumerate(stages(size)):
            start, stop = np.append(self._n_earlier, size)[list(bounds)]
            report_progress("Learning", start / size / 2)
            search = DynamicsSearch(self.played[:start], kinds, n_kinds, drift)
            if stage == len(offsets):
                offsets.append(search.learn(offsets[-1] if offsets else None))
            if start < stop:
                win.append(self.replay(partial(search.run, offsets=offsets[stage]), start, stop))
        search = DynamicsSearch(self.played, kinds, n_kinds, drift)
        return np.concatenate(win), search.dynamics(search.learn(offsets[-1])), np.array(offsets)

    def replay(self, run: Run, start: int, stop: int) -> Floats:
        return forecast(run, self.played[:stop], self.played[start:stop], self._n_earlier[start:stop])


def forecast(run: Run, played: Contests, fixtures: Contests, n_earlier: Ints) -> Floats:
    """Return each side's chance to win outright, from as many of the played contests as `n_earlier` says."""
    both = played.followed_by(replace(fixtures, places=np.full(len(fixtures.places), np.nan)))
    order = np.lexsort((both.times, np.append(np.arange(len(played)) + 0.5, n_earlier)))
    win = np.empty(len(both.places))
    win[both.sides_of(order)] = run(both[order]).win
    return win[len(played.places) :]


def shared_ties(contests: Contests, win: Floats) -> tuple[Floats, Floats]:
    """Return each side's chance with its share of a tie, and each contest's chance of one."""
    tie = np.maximum(1 - np.add.reduceat(win, contests.side_starts[:-1]), 0)
    return win + (tie / contests.n_sides)[contests.contest_of_side], tie
