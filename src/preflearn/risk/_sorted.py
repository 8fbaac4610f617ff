"""The summed hinge and squared hinge of a block, from two sorts and prefix sums."""

import numpy as np

from preflearn._utils.compilation import compiled
from preflearn._utils.types import Floats, Ints
from preflearn.losses import Hinge, Loss, SquaredHinge
from preflearn.preferences import Blocks
from preflearn.risk._bands import Bands
from preflearn.risk._interface import RiskEvaluation
from preflearn.risk._loops import gather, keep_above, largest, node_of, repeats_of, scratch, sort_keys

# Against so few tails, finding each head's place anew is cheaper than sorting the heads.
_FEW_TAILS = 6


class SortedRisk:
    """Takes time linear in the nodes of each block, however many arcs there are."""

    def __init__(self, blocks: Blocks, loss: Loss) -> None:
        self._blocks = blocks
        beta = loss.beta if isinstance(loss, Hinge | SquaredHinge) else 0.0  # The perceptron's kink is at 0.
        self._required = blocks.margin + (beta - 1)
        self._is_squared = isinstance(loss, SquaredHinge)
        sizes = np.concatenate([blocks.sizes(blocks.winners), blocks.sizes(blocks.losers)])
        self._n_entries = int(sizes.sum())
        largest_set = max(int(sizes.max()), blocks.n_labels)
        self._keys, self._items = scratch(largest_set)
        self._sums = np.empty((5, largest_set + 1))

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        blocks = self._blocks
        # In terms of an arc's shortfall t, the slope is curvature · clip(t − low, 0, high − low).
        low, high, curvature = (0.0, np.inf, 2.0) if self._is_squared else (-width / 2, width / 2, 1 / width)
        gradient = np.zeros(len(values))
        band_nodes = np.empty((4, self._n_entries), dtype=np.int64)
        band_weights = np.empty((2, self._n_entries))
        hinge, smoothed, minorant, n_heads, n_tails = _sum_blocks(
            values,
            blocks.nodes,
            blocks.repeats,
            blocks.winners,
            blocks.losers,
            blocks.cost,
            self._required,
            blocks.n_labels,
            (low, high, curvature),
            self._keys,
            self._items,
            self._sums,
            gradient,
            band_nodes,
            band_weights,
        )
        heads, first, last = band_nodes[:3, :n_heads]
        tails = band_nodes[3, :n_tails]
        tail_weight = band_weights[1, :n_tails]
        bands = Bands(len(values), heads, band_weights[0, :n_heads], first, last, tails, tail_weight)
        if self._is_squared:
            return RiskEvaluation(smoothed, smoothed, smoothed, gradient, (bands,))
        return RiskEvaluation(hinge, smoothed, minorant, gradient, (bands,))


@compiled
def _count_up_to(limit: float, keys: Floats, count: int, guess: int) -> int:
    """Return how many sorted keys are at most `limit`, walking from a nearby answer."""
    while guess > 0 and keys[guess - 1] > limit:
        guess -= 1
    while guess < count and keys[guess] <= limit:
        guess += 1
    return guess


@compiled
def _sum_blocks(
    values: Floats,
    nodes: Ints,
    repeats: Floats,
    winners: Ints,
    losers: Ints,
    costs: Floats,
    required: Floats,
    n_labels: int,
    shape: tuple[float, float, float],
    keys: Floats,
    items: Ints,
    sums: Floats,
    gradient: Floats,
    band_nodes: Ints,
    band_weights: Floats,
) -> tuple[float, float, float, int, int]:
    low, high, curvature = shape
    top_slope = curvature * (high - low) if high < np.inf else 0.0
    middle = (low + high) / 2 if high < np.inf else 0.0
    mass = sums[0]
    moment = sums[1]
    square = sums[2]
    slope_change = sums[3]
    curvature_change = sums[4]
    winner_keys = keys[0]
    loser_keys = keys[1]
    spare_keys = keys[2]
    winner_items = items[0]
    loser_items = items[1]
    spare = items[2:]
    hinge = smoothed = minorant = 0.0
    n_band_heads = n_band_tails = 0
    has_repeats = len(repeats) > 0
    for block in range(len(costs)):
        # Winners are negated, so an arc's shortfall is the margin plus its two keys, whichever leads.
        margin = required[block]
        cost = costs[block]
        n_winners = gather(winners[block], -1.0, values, nodes, has_repeats, n_labels, winner_keys, winner_items)
        n_losers = gather(losers[block], 1.0, values, nodes, has_repeats, n_labels, loser_keys, loser_items)
        floor = low - margin
        n_losers = keep_above(floor - largest(winner_keys, n_winners), loser_keys, loser_items, n_losers)
        if n_losers == 0:
            continue
        n_winners = keep_above(floor - largest(loser_keys, n_losers), winner_keys, winner_items, n_winners)

        head_side = 0 if n_winners > n_losers else 1
        head_sign = -1.0 if head_side == 0 else 1.0
        n_heads = max(n_winners, n_losers)
        n_tails = min(n_winners, n_losers)
        head_keys = keys[head_side]
        head_items = items[head_side]
        tail_keys = keys[1 - head_side]
        tail_items = items[1 - head_side]
        if n_tails > 1:
            sort_keys(tail_keys, tail_items, n_tails, spare_keys, spare)
        if n_tails > _FEW_TAILS:
            sort_keys(head_keys, head_items, n_heads, spare_keys, spare)

        # Measuring from the top tail keeps the sums small, whatever offset the scores have.
        origin = tail_keys[n_tails - 1]
        mass[0] = moment[0] = square[0] = slope_change[0] = curvature_change[0] = 0.0
        for j in range(n_tails):
            key = tail_keys[j] - origin
            weight = repeats_of(tail_items[j], repeats)
            tail_keys[j] = key
            mass[j + 1] = mass[j] + weight
            moment[j + 1] = moment[j] + weight * key
            square[j + 1] = square[j] + weight * key * key
            slope_change[j + 1] = curvature_change[j + 1] = 0.0

        start = kink = stop = 0
        heads_before = n_band_heads
        for i in range(n_heads):
            base = margin + (head_keys[i] + origin)
            weight = cost * repeats_of(head_items[i], repeats)
            node = node_of(head_items[i], nodes)
            start = _count_up_to(low - base, tail_keys, n_tails, start)
            kink = _count_up_to(-base, tail_keys, n_tails, kink)
            stop = _count_up_to(high - base, tail_keys, n_tails, stop)
            hinge += weight * (base * (mass[n_tails] - mass[kink]) + moment[n_tails] - moment[kink])

            straight_mass = mass[n_tails] - mass[stop]
            straight = base * straight_mass + moment[n_tails] - moment[stop]
            depth = base - low
            curved_mass = mass[stop] - mass[start]
            curved_moment = moment[stop] - moment[start]
            curved = depth * curved_mass + curved_moment
            curved_square = depth * (curved + curved_moment) + square[stop] - square[start]
            smoothed += weight * (curvature * curved_square / 2 + top_slope * (straight - middle * straight_mass))
            minorant += weight * (curvature * (curved_square + low * curved) + top_slope * straight)
            head_keys[i] = head_sign * weight * (curvature * curved + top_slope * straight_mass)

            slope_change[stop] += weight * top_slope
            if stop > start:
                slope_change[start] += weight * curvature * depth
                slope_change[stop] -= weight * curvature * depth
                curvature_change[start] += weight * curvature
                curvature_change[stop] -= weight * curvature
                band_nodes[0, n_band_heads] = node
                band_nodes[1, n_band_heads] = n_band_tails + start
                band_nodes[2, n_band_heads] = n_band_tails + stop
                band_weights[0, n_band_heads] = weight * curvature
                n_band_heads += 1

        for i in range(n_heads):  # In a loop of their own, the scattered writes can wait for memory together.
            gradient[node_of(head_items[i], nodes)] += head_keys[i]

        slope = tail_curvature = 0.0
        for j in range(n_tails):
            slope += slope_change[j]
            tail_curvature += curvature_change[j]
            weight = repeats_of(tail_items[j], repeats)
            node = node_of(tail_items[j], nodes)
            gradient[node] -= head_sign * weight * (slope + tail_curvature * tail_keys[j])
            if n_band_heads > heads_before:
                band_nodes[3, n_band_tails] = node
                band_weights[1, n_band_tails] = weight
                n_band_tails += 1
    return hinge, smoothed, minorant, n_band_heads, n_band_tails
