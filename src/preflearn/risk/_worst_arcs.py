"""Find the arcs that a working set lacks most."""

from typing import NamedTuple

import numpy as np

from preflearn._utils.compilation import compiled
from preflearn._utils.types import Floats, Ints
from preflearn.preferences import LISTED, Blocks, CostMapping
from preflearn.risk._loops import gather, keep_above, largest, node_of, repeats_of, scratch, sort_keys

# A label that is yet to be learned is every row's worst, and would crowd out the others. It gets so many even shares.
_LABEL_SHARES = 4


class Arcs(NamedTuple):
    key: Ints
    """A number that is this arc's alone, among all arcs of the blocks."""
    block: Ints
    winner: Ints
    loser: Ints
    cost: Floats

    @classmethod
    def joined(cls, parts: list["Arcs"]) -> "Arcs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def ends(self) -> tuple[Ints, Ints]:
        return self.winner, self.loser

    def take(self, index: Ints) -> "Arcs":
        return Arcs(self.key[index], self.block[index], self.winner[index], self.loser[index], self.cost[index])


class WorstArcs:
    """For each node on one side of each block, its worst arcs: those to the other side's extremes."""

    def __init__(self, blocks: Blocks, first_key: Ints) -> None:
        """Each block's arcs get the keys from its `first_key` on, which must rise."""
        self._blocks = blocks
        self._first_key = first_key
        n_winners = blocks.sizes(blocks.winners)
        n_losers = blocks.sizes(blocks.losers)
        # Every graph must get its turn, so the side whose nodes own graphs is the one to go through.
        self._losers_lead = np.select(
            [blocks.mapping == CostMapping.DOMINATION, blocks.mapping == CostMapping.DOMINATED],
            [False, True],
            n_losers < n_winners,
        ).astype(np.int64)
        self._n_heads = np.where(self._losers_lead, n_losers, n_winners)
        self._n_tails = np.where(self._losers_lead, n_winners, n_losers)
        self._scratch = scratch(max(int(n_winners.max()), int(n_losers.max()), blocks.n_labels))

    def find(self, values: Floats, known_keys: Ints, per_node: int, reach: float) -> Arcs:
        """Return arcs whose margin is below their required one plus `reach`, except the sorted known."""
        blocks = self._blocks
        room = int(self._n_heads @ np.minimum(self._n_tails, per_node))
        found = np.empty((4, room), dtype=np.int64)
        repeats = np.empty((2, room))
        count = _find_arcs(
            values,
            blocks.nodes,
            blocks.repeats,
            blocks.winners,
            blocks.losers,
            blocks.margin + reach,
            blocks.n_labels,
            self._losers_lead,
            self._first_key,
            known_keys,
            per_node,
            np.full(blocks.n_labels, 1 + _LABEL_SHARES * room // blocks.n_labels),
            *self._scratch,
            np.full((2, self._scratch[0].shape[1]), -1),
            found,
            repeats,
        )
        key, block, winner, loser = found[:, :count]
        return Arcs(key, block, winner, loser, blocks.arc_costs(block, *repeats[:, :count]))


@compiled
def _find_arcs(
    values: Floats,
    nodes: Ints,
    repeats: Floats,
    winners: Ints,
    losers: Ints,
    cutoffs: Floats,
    n_labels: int,
    losers_lead: Ints,
    first_key: Ints,
    known_keys: Ints,
    per_node: int,
    quota: Ints,
    keys: Floats,
    items: Ints,
    marks: Ints,
    found: Ints,
    found_repeats: Floats,
) -> int:
    count = next_known = 0
    has_repeats = len(repeats) > 0
    places = marks[0]
    known_to = marks[1]
    spare_keys = keys[2]
    spare = items[2:]
    for block in range(len(cutoffs)):
        n_winners = gather(winners[block], -1.0, values, nodes, has_repeats, n_labels, keys[0], items[0])
        n_losers = gather(losers[block], 1.0, values, nodes, has_repeats, n_labels, keys[1], items[1])
        lead = losers_lead[block]
        n_heads, n_tails = (n_losers, n_winners) if lead else (n_winners, n_losers)
        head_keys = keys[lead]
        head_items = items[lead]
        tail_keys = keys[1 - lead]
        tail_items = items[1 - lead]
        # Starting each block elsewhere spreads the choice among tied tails, as at the start all are.
        turn = (block * 7919) % n_tails
        for j in range(n_tails):
            places[j] = j + turn if j + turn < n_tails else j + turn - n_tails
            spare_keys[j] = tail_keys[places[j]]
        row = winners[block, 2] if lead else losers[block, 2]
        has_quota = row != LISTED and n_tails > per_node
        for j in range(n_tails):
            is_spent = has_quota and quota[-1 - tail_items[places[j]] - row * n_labels] <= 0
            tail_keys[j] = -np.inf if is_spent else spare_keys[j]
        n_close = keep_above(-cutoffs[block] - largest(head_keys, n_heads), tail_keys, places, n_tails)
        sort_keys(tail_keys, places, n_close, spare_keys, spare)
        for i in range(n_heads):
            base = first_key[block] + i * n_tails
            while next_known < len(known_keys) and known_keys[next_known] < base + n_tails:
                known_to[known_keys[next_known] - base] = base
                next_known += 1
            limit = count + per_node
            for j in range(n_close - 1, -1, -1):
                if count == limit or cutoffs[block] + head_keys[i] + tail_keys[j] <= 0:
                    break
                if known_to[places[j]] != base:
                    found[0, count] = base + places[j]
                    found[1, count] = block
                    found[2 + lead, count] = node_of(head_items[i], nodes)
                    found[3 - lead, count] = node_of(tail_items[places[j]], nodes)
                    found_repeats[lead, count] = repeats_of(head_items[i], repeats)
                    found_repeats[1 - lead, count] = repeats_of(tail_items[places[j]], repeats)
                    if has_quota:
                        quota[found[3 - lead, count] - row * n_labels] -= 1
                    count += 1
    return count
