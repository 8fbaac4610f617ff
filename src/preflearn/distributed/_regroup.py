"""Bring together the rows of each group that spans partitions. All other rows stay where they are."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from preflearn._utils.arrays import offsets_of, run_ids
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Ints
from preflearn.distributed._partitions import Delayed, later
from preflearn.targets import Groups


def regroup(samples: list[Delayed], ids: list[Any], groups_of: Callable[[Sample], Any]) -> list[Delayed]:
    """`ids` holds each sample's distinct group ids, in the order that `groups_of` gives."""
    pieces: list[list[Delayed]] = [[] for _ in samples]
    for number, (sample, homes) in enumerate(zip(samples, _homes(ids), strict=True)):
        if (homes == number).all():
            pieces[number].append(sample)
            continue
        parts = later(_split, groups_of, homes)(sample)
        for home in np.unique(homes).tolist():
            pieces[home].append(later(itemgetter(home))(parts))
    return [later(Sample.joined)(found) for found in pieces if found]


def _homes(ids: list[Array]) -> list[Ints]:
    """Choose for each group one of the partitions that it occurs in, in turn, so that they stay equally large."""
    offsets = offsets_of(np.array(list(map(len, ids))))
    groups = Groups.of(np.concatenate(ids), offsets[-1])
    partition = run_ids(offsets)[np.argsort(groups.codes, kind="stable")]
    home = partition[offsets_of(groups.sizes)[:-1] + np.arange(len(groups)) % groups.sizes]
    return np.split(home[groups.codes], offsets[1:-1])


def _split(groups_of: Callable[[Sample], Groups], homes: Ints, sample: Sample) -> dict[int, Sample]:
    home = homes[groups_of(sample).codes]
    return {number: sample.take(np.flatnonzero(home == number)) for number in np.unique(homes).tolist()}
