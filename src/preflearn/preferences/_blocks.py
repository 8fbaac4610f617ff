"""The arrays behind `Preferences`: blocks in which every node of one set beats every node of another."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import expand_ranges, offsets_of, run_ids, sum_by
from preflearn._utils.compilation import frozen
from preflearn._utils.types import Array, Floats, Ints, Mask

LISTED = -1
"""In the third column of a set: its nodes are the listed ones."""


class CostMapping(IntEnum):
    """How the arcs of one supervision are gathered into graphs."""

    DISAGREEMENT = 0
    DOMINATION = 1
    DOMINATED = 2
    IDENTITY = 3
    ANY = 4
    """A disjunction of single arcs, which costs as little as its best one."""


MAPPING_NAMES = tuple(mapping.name.lower() for mapping in CostMapping if mapping != CostMapping.ANY)


class Members(NamedTuple):
    """The nodes of several sets, listed one set after another."""

    offsets: Ints
    owner: Ints
    node: Ints
    weight: Floats


def node_sets(start: ArrayLike, stop: ArrayLike, rest_of_row: ArrayLike = LISTED) -> Ints:
    """Describe sets of nodes, one per row of the result.

    A set is `nodes[start:stop]`. With `rest_of_row` it is instead all labels of that row except
    those nodes, so that "the other labels" needs no index per label.
    """
    return np.column_stack(np.broadcast_arrays(start, stop, rest_of_row)).astype(np.int64, copy=False)


def threshold_nodes(index: ArrayLike) -> Ints:
    """Thresholds count down from −1, so that their numbers do not depend on the number of rows."""
    return -1 - np.asarray(index, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block b says that each node in the set `winners[b]` beats each node in the set `losers[b]`.

    The score of (row, label) is the node `row * n_labels + label`.
    """

    n_labels: int
    follows: Mask
    """One flag per threshold: it may not lie below the one before it."""
    nodes: Ints
    repeats: Floats
    """How many times each entry of `nodes` counts; empty when all count once."""
    winners: Ints
    losers: Ints
    cost: Floats
    margin: Floats
    supervision: Ints
    mapping: Ints
    learns_thresholds: bool = True
    """If not, they stay at 0, as the origin that scores are compared with."""

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            object.__setattr__(self, name, frozen(np.ascontiguousarray(getattr(self, name))))

    @classmethod
    def build(
        cls,
        nodes: Array,
        winners: Ints,
        losers: Ints,
        *,
        supervision: ArrayLike,
        cost: ArrayLike = 1.0,
        margin: ArrayLike = 1.0,
        repeats: Floats | None = None,
        n_labels: int = 1,
        follows: ArrayLike = (),
    ) -> "Blocks":
        """Assemble blocks with one graph per arc, leaving out those that are empty or cost nothing."""
        size = len(winners)
        blocks = cls(
            n_labels=n_labels,
            follows=np.array(follows, dtype=bool),
            nodes=np.array(nodes, dtype=np.int64),
            repeats=np.empty(0) if repeats is None else repeats,
            winners=winners,
            losers=losers,
            cost=np.full(size, cost, dtype=np.float64),
            margin=np.full(size, margin, dtype=np.float64),
            supervision=np.full(size, supervision, dtype=np.int64),
            mapping=np.full(size, CostMapping.DISAGREEMENT, dtype=np.int64),
        )
        return blocks.subset((blocks.cost > 0) & (blocks.arc_counts > 0))

    def __len__(self) -> int:
        return len(self.cost)

    @property
    def n_thresholds(self) -> int:
        return len(self.follows)

    @cached_property
    def arc_counts(self) -> Ints:
        return self.sizes(self.winners) * self.sizes(self.losers)

    def sizes(self, sets: Ints) -> Ints:
        listed = sets[:, 1] - sets[:, 0]
        return np.where(sets[:, 2] == LISTED, listed, self.n_labels - listed)

    def members(self, sets: Ints) -> Members:
        """List the nodes of each set."""
        offsets = offsets_of(self.sizes(sets))
        owner = run_ids(offsets)
        node, weight = np.empty(len(owner), dtype=np.int64), np.ones(len(owner))
        is_listed = sets[:, 2] == LISTED
        _, position = expand_ranges(sets[is_listed, 0], sets[is_listed, 1])
        node[is_listed[owner]] = self.nodes[position]
        if len(self.repeats):
            weight[is_listed[owner]] = self.repeats[position]
        rests = sets[~is_listed]
        is_member = np.ones((len(rests), self.n_labels), dtype=bool)
        rest, position = expand_ranges(rests[:, 0], rests[:, 1])
        is_member[rest, self.nodes[position] % self.n_labels] = False
        rest, label = np.nonzero(is_member)
        node[~is_listed[owner]] = rests[rest, 2] * self.n_labels + label
        return Members(offsets, owner, node, weight)

    def subset(self, keep: Mask) -> "Blocks":
        if keep.all():
            return self
        return replace(self, **{name: getattr(self, name)[keep] for name in _PER_BLOCK})

    def split_by_mapping(self) -> tuple["Blocks", "Blocks"]:
        """Separate the blocks whose arcs are summed from those whose graphs take a maximum."""
        is_summed = self.mapping == CostMapping.DISAGREEMENT
        return self.subset(is_summed), self.subset(~is_summed)

    def with_graph_per_winner(self) -> "Blocks":
        """Take the disagreement mapping as domination."""
        is_summed = self.mapping == CostMapping.DISAGREEMENT
        return replace(self, mapping=np.where(is_summed, CostMapping.DOMINATION, self.mapping))

    def placed(self, n_rows: int) -> "Blocks":
        """Renumber the thresholds to follow the scores, so that nodes index one vector of values."""
        if not self.n_thresholds:
            return self
        n_scores = n_rows * self.n_labels
        return replace(self, nodes=np.where(self.nodes < 0, n_scores - 1 - self.nodes, self.nodes))

    def cost_per_row(self, n_rows: int) -> Floats:
        """Return the summed cost of the arcs at each row, a measure of its influence on the fit."""
        n_scores = n_rows * self.n_labels
        total = np.zeros(n_rows)
        for sets, others in ((self.winners, self.losers), (self.losers, self.winners)):
            share = self.cost * self.total_repeats(others)
            is_listed = sets[:, 2] == LISTED
            total += sum_by(sets[~is_listed, 2], (share * self.sizes(sets))[~is_listed], n_rows)
            _, owner, node, weight = self.members(sets[is_listed])
            is_score = (node >= 0) & (node < n_scores)
            total += sum_by(node[is_score] // self.n_labels, (share[is_listed][owner] * weight)[is_score], n_rows)
        return total

    def total_cost(self) -> float:
        return float(self.cost @ (self.total_repeats(self.winners) * self.total_repeats(self.losers)))

    def with_thresholds(self, count: int) -> "Blocks":
        return replace(self, follows=np.arange(count) > 0)

    def total_repeats(self, sets: Ints) -> Array:
        """Return the size of each set, counting repeats."""
        if not len(self.repeats):
            return self.sizes(sets)
        _, owner, _, weight = self.members(sets)
        return sum_by(owner, weight, len(sets))

    def equals(self, other: "Blocks") -> bool:
        return self is other or (
            self.n_labels == other.n_labels
            and all(np.array_equal(getattr(self, name), getattr(other, name)) for name in _ARRAYS)
        )

    def joined(self, other: "Blocks", *, share_supervisions: bool = False) -> "Blocks":
        """Put two sets of blocks on the same scores and thresholds together."""
        shift = np.array([len(self.nodes), len(self.nodes), 0])
        first_free = 0 if share_supervisions else self.supervision.max(initial=-1) + 1
        moved = replace(
            other,
            winners=other.winners + shift,
            losers=other.losers + shift,
            supervision=other.supervision + first_free,
        )
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(moved, name)]) for name in ("nodes", *_PER_BLOCK)
        }
        repeats = [part.repeats if len(part.repeats) else np.ones(len(part.nodes)) for part in (self, other)]
        return replace(
            self,
            follows=max(self.follows, other.follows, key=len),
            repeats=np.concatenate(repeats) if len(self.repeats) or len(other.repeats) else self.repeats,
            **arrays,
        )


_PER_BLOCK = ("winners", "losers", "cost", "margin", "supervision", "mapping")
_ARRAYS = tuple(field.name for field in fields(Blocks) if field.name not in ("n_labels", "learns_thresholds"))
