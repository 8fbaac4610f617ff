"""Contests between sides, each of which has some items as its members. A game has two sides with one member each."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from preflearn._utils.arrays import expand_ranges, offsets_of, run_ids
from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array, Floats, Ints


@dataclass(frozen=True)
class Contests:
    """The first four arrays have a row per contest, the next three per side, and the last per member."""

    times: Floats
    margins: Floats
    """The first side's points less the second's, or NaN."""
    contexts: Ints
    """−1 for none."""
    n_sides: Ints
    places: Floats
    """Lower is better. NaN in a fixture, which is forecast and teaches nothing."""
    n_members: Ints
    covariates: Floats
    members: Ints

    @classmethod
    def of_pairs(cls, ends: Ints, covariates: Floats) -> Self:
        by_side = np.zeros((ends.size, covariates.shape[1]))
        by_side[::2] = covariates
        return cls.of_sides(np.full(len(ends), 2), np.full(ends.size, 1), by_side, ends.ravel())

    @classmethod
    def of_sides(cls, n_sides: Ints, n_members: Ints, covariates: Floats, members: Ints) -> Self:
        """Return fixtures, all at one time."""
        size = len(n_sides)
        places = np.full(len(n_members), np.nan)
        return cls(
            np.zeros(size), np.full(size, np.nan), np.full(size, -1), n_sides, places, n_members, covariates, members
        )

    def with_outcome(self, outcome: Floats) -> Self:
        return replace(self, places=np.column_stack([2 - outcome, 1 + outcome]).ravel())

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Array | slice) -> "Contests":
        sides = self.sides_of(rows)
        members = expand_ranges(self.member_starts[sides], self.member_starts[sides + 1])[1]
        picks = [rows] * 4 + [sides] * 3 + [members]
        return Contests(*(column[own] for column, own in zip(self.columns().values(), picks, strict=True)))

    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def followed_by(self, other: "Contests") -> "Contests":
        theirs = other.columns()
        return Contests(**{name: np.concatenate([ours, theirs[name]]) for name, ours in self.columns().items()})

    def sides_of(self, rows: Array | slice) -> Ints:
        return expand_ranges(self.side_starts[:-1][rows], self.side_starts[1:][rows])[1]

    @cached_property
    def side_starts(self) -> Ints:
        return offsets_of(self.n_sides)

    @cached_property
    def member_starts(self) -> Ints:
        return offsets_of(self.n_members)

    @cached_property
    def contest_of_side(self) -> Ints:
        return run_ids(self.side_starts)

    @cached_property
    def side_of_member(self) -> Ints:
        return run_ids(self.member_starts)

    @cached_property
    def contest_of_member(self) -> Ints:
        return self.contest_of_side[self.side_of_member]

    @cached_property
    def by_place(self) -> Ints:
        """The sides of each contest, the best first."""
        return np.lexsort((self.places, self.contest_of_side)) if (self.n_sides > 2).any() else np.zeros(0, np.int64)

    @property
    def is_winner(self) -> Array:
        return self.places == np.minimum.reduceat(self.places, self.side_starts[:-1])[self.contest_of_side]

    @property
    def is_tied_game(self) -> Array:
        first = self.side_starts[:-1]
        return (self.n_sides == 2) & (self.places[first] == self.places[first + 1])

    def digests(self, of_items: Array, of_contexts: Array | None = None) -> Array:
        """Hash each contest's time, members and places. Equal contests get different digests.

        With the digests of the contexts, all else counts too.
        """
        position = np.arange(len(self.places)) - self.side_starts[self.contest_of_side]
        of_sides = np.add.reduceat(of_items[self.members], self.member_starts[:-1])
        for column in (self.places, position, *(() if of_contexts is None else self.covariates.T)):
            of_sides = _mixed(of_sides, column)
        digests = _mixed(np.add.reduceat(of_sides, self.side_starts[:-1]), self.times)
        if of_contexts is not None:
            digests = _mixed(digests + of_contexts[self.contexts], np.nan_to_num(self.margins))
        earlier = pl.Series("digest", digests).to_frame().select(pl.int_range(pl.len()).over("digest"))
        return _mixed(digests, earlier.to_series().to_numpy())


def name_digests(names: Any, kinds: Any = 0) -> Array:
    texts = canonical_ids(names).fill_null("").to_list()
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return _mixed(np.frombuffer(digests, dtype="<u8"), np.zeros(len(texts)) + kinds)


def extended(
    known: Array, names: Array, known_kinds: Ints | int = 0, kinds: Ints | int = 0
) -> tuple[Array, Ints, Ints]:
    """Add the new names after the known ones. Return all names, their kinds, and the position of each of `names`."""

    def keys(ids: Array, own: Ints | int) -> Iterator[tuple[Any, int]]:
        return zip(ids.tolist(), np.broadcast_to(own, len(ids)).tolist(), strict=True)

    position = {key: number for number, key in enumerate(keys(known, known_kinds))}
    numbers = [position.setdefault(key, len(position)) for key in keys(names, kinds)]
    all_names = np.fromiter((name for name, _ in position), dtype=object)
    return all_names, np.array([kind for _, kind in position], dtype=np.int64), np.array(numbers, dtype=np.int64)


def _mixed(digests: Array, values: Array) -> Array:
    """SplitMix64's finaliser. Adding 0.0 makes one number of 0.0 and −0.0."""
    mixed = digests + (values + 0.0).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
