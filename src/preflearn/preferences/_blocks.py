"""The arrays behind `Preferences`: blocks in which every node of one set beats every node of another."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import expand_ranges, offsets_of, run_ids, sum_by
from preflearn._utils.compilation import frozen
from preflearn._utils.errors import InputError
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


class Costing(IntEnum):
    """What the cost of a block's arcs is multiplied by."""

    UNIT = 0
    GAIN = 1
    """The winner's gain less the loser's. `blocks_of` turns such blocks into plain ones."""
    NDCG = 2
    """That, times the difference of their present positions' discounts."""


COSTS = tuple(costing.name.lower() for costing in Costing)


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


def single_nodes(position: Ints) -> Ints:
    """Describe sets that each hold the one node at a position."""
    return node_sets(position, position + 1)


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
    costing: Array
    gains: Floats
    """The gain of each entry of `nodes`, over its list's ideal DCG; empty when no costing needs them."""
    splits_arcs: bool = False
    """Whether an arc's cost may be split between two blocks, which only a plain sum over arcs puts together again."""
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
            costing=np.full(size, Costing.UNIT, dtype=np.int8),
            gains=np.empty(0),
        )
        return blocks.subset((blocks.cost > 0) & (blocks.arc_counts > 0))

    @classmethod
    def of_arcs(cls, winner: Array, loser: Array, **options: Any) -> "Blocks":
        """Build a block for each arc between these nodes. The options are those of `build`."""
        nodes = np.column_stack([winner, loser]).ravel()
        first = 2 * np.arange(len(winner))
        return cls.build(nodes, single_nodes(first), single_nodes(first + 1), **options)

    def __len__(self) -> int:
        return len(self.cost)

    @property
    def n_thresholds(self) -> int:
        return len(self.follows)

    @cached_property
    def arc_counts(self) -> Ints:
        return self.sizes(self.winners) * self.sizes(self.losers)

    @property
    def member_counts(self) -> Ints:
        return self.sizes(self.winners) + self.sizes(self.losers)

    def sizes(self, sets: Ints) -> Ints:
        listed = sets[:, 1] - sets[:, 0]
        return np.where(sets[:, 2] == LISTED, listed, self.n_labels - listed)

    def members(self, sets: Ints) -> Members:
        """List the nodes of each set."""
        offsets = offsets_of(self.sizes(sets))
        owner = run_ids(offsets)
        node = np.empty(len(owner), dtype=np.int64)
        weight = np.ones(len(owner))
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

    def among_entries(self, is_kept: Mask) -> "Blocks":
        """Keep the flagged entries of `nodes`. The sets lose the others."""
        position = offsets_of(is_kept)
        return replace(
            self,
            nodes=self.nodes[is_kept],
            repeats=self.repeats[is_kept] if len(self.repeats) else self.repeats,
            gains=self.gains[is_kept] if len(self.gains) else self.gains,
            winners=np.column_stack([position[self.winners[:, :2]], self.winners[:, 2]]),
            losers=np.column_stack([position[self.losers[:, :2]], self.losers[:, 2]]),
        )

    @property
    def follows_positions(self) -> bool:
        return bool((self.costing == Costing.NDCG).any())

    def check_costs_are_fixed(self) -> None:
        if self.follows_positions:
            raise InputError(
                'costs="ndcg" needs the current positions of all rows, so it does not work with partial_fit, '
                'a linear model on a cluster, or a Gaussian process. Use costs="gain".'
            )

    def split_by_mapping(self) -> tuple["Blocks", "Blocks"]:
        """Separate the blocks whose arcs are summed from those whose graphs take a maximum."""
        self.check_costs_are_fixed()
        is_summed = self.mapping == CostMapping.DISAGREEMENT
        return self.subset(is_summed), self.subset(~is_summed)

    def with_graph_per_winner(self) -> "Blocks":
        """Take the disagreement mapping as domination."""
        if self.splits_arcs:
            raise InputError(
                'With gain costs and this many grades, softmax needs mapping="domination", which gives the same loss.'
            )
        is_summed = self.mapping == CostMapping.DISAGREEMENT
        return replace(self, mapping=np.where(is_summed, CostMapping.DOMINATION, self.mapping))

    def placed(self, n_rows: int) -> "Blocks":
        """Renumber the thresholds to follow the scores, so that nodes index one vector of values."""
        if not self.n_thresholds:
            return self
        n_scores = n_rows * self.n_labels
        return replace(self, nodes=np.where(self.nodes < 0, n_scores - 1 - self.nodes, self.nodes))

    def arc_costs(self, block: Ints, winner_repeats: Floats, loser_repeats: Floats) -> Floats:
        """Return some arcs' costs. Repeating a node leaves a graph's maximum as it was, unless the graph is its own."""
        mapping = self.mapping[block]
        is_summed = mapping == CostMapping.DISAGREEMENT
        from_winner = np.where(is_summed | (mapping == CostMapping.DOMINATION), winner_repeats, 1.0)
        from_loser = np.where(is_summed | (mapping == CostMapping.DOMINATED), loser_repeats, 1.0)
        return self.cost[block] * from_winner * from_loser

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
            per_member = share[is_listed][owner] * weight
            total += sum_by(node[is_score] // self.n_labels, per_member[is_score], n_rows)
        return total

    def total_cost(self) -> float:
        blocks = self.with_typical_costs()
        return float(blocks.cost @ (blocks.total_repeats(blocks.winners) * blocks.total_repeats(blocks.losers)))

    def with_typical_costs(self) -> "Blocks":
        """Fix the costs that follow positions at a rough mean for each block."""
        if not self.follows_positions:
            return self
        follows = self.costing == Costing.NDCG
        cost = self.cost.copy()
        winners = self.winners[follows]
        losers = self.losers[follows]
        discount_change = np.minimum(0.15, 10 / (self.sizes(winners) + self.sizes(losers)))
        cost[follows] *= discount_change * (self.gains[winners[:, 0]] - self.gains[losers[:, 0]])
        return replace(self, cost=cost, costing=np.where(follows, Costing.UNIT, self.costing)).subset(cost > 0)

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
        for name, default in (("repeats", 1.0), ("gains", 0.0)):
            if len(getattr(self, name)) or len(getattr(other, name)):
                arrays[name] = np.concatenate([part._per_entry(name, default) for part in (self, other)])
        follows = max(self.follows, other.follows, key=len)
        return replace(self, follows=follows, splits_arcs=self.splits_arcs or other.splits_arcs, **arrays)

    def _per_entry(self, name: str, default: float) -> Floats:
        values = getattr(self, name)
        return values if len(values) else np.full(len(self.nodes), default)


_PER_BLOCK = ("winners", "losers", "cost", "margin", "supervision", "mapping", "costing")
_ARRAYS = ("follows", "nodes", "repeats", "gains", *_PER_BLOCK)
