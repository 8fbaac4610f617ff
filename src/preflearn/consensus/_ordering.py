"""The cheapest order of items, strict or with ties, when each pair's arrangement has its own cost."""

import functools
import itertools
import time
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

from preflearn._utils.types import Floats, Ints
from preflearn.consensus._profile import shared_ranks

_ENUMERATED_STRICT = 7
_ENUMERATED_TIED = 5
_CUTS_PER_ITEM = 100
_SLACK = 1e-6


class Order(NamedTuple):
    ranks: Ints
    cost: float
    lower_bound: float


def cheapest_order(before: Floats, tied: Floats | None, time_limit: float | None) -> Order:
    """`before[a, b]` is the cost of a above b, and `tied[a, b]` of a tie, if ties are allowed."""
    deadline = np.inf if time_limit is None else time.monotonic() + time_limit
    # Where a above b is strictly the cheapest for all pairs across a cut, every optimum keeps that cut.
    is_settled = (before < before.T) & (True if tied is None else before < tied)
    n_parts, part = connected_components(sparse.csr_array(~is_settled.T), connection="strong")
    ranks = np.empty(len(before), dtype=np.int64)
    shortfall = 0.0
    for members in sorted((np.flatnonzero(part == number) for number in range(n_parts)), key=len):
        n_above = np.count_nonzero(is_settled[part != part[members[0]], members[0]])
        inside = np.ix_(members, members)
        found = _Part(before[inside], None if tied is None else tied[inside]).solve(deadline)
        ranks[members] = n_above + found.ranks
        shortfall += found.cost - found.lower_bound
    cost = _cost(ranks, before, tied)
    return Order(ranks, cost, cost - shortfall)


def _cost(ranks: Ints, before: Floats, tied: Floats | None) -> float:
    ties = 0.0 if tied is None else np.triu(tied * (ranks[:, None] == ranks), 1).sum()
    return float(before[ranks[:, None] < ranks].sum() + ties)


@functools.cache
def _all_orders(size: int, has_ties: bool) -> tuple[Ints, Floats]:
    """List the rankings, those with earlier items on top first, each with its flattened "above" relation."""
    if has_ties:
        ranks = np.unique(shared_ranks(-np.array(list(itertools.product(range(size), repeat=size)))), axis=0)
    else:
        ranks = np.argsort(list(itertools.permutations(range(size)))) + 1
    return ranks, (ranks[:, :, None] < ranks[:, None, :]).reshape(len(ranks), -1).astype(np.float64)


class _Part:
    def __init__(self, before: Floats, tied: Floats | None) -> None:
        self._before = before
        self._tied = tied
        self._size = len(before)
        # Costs relative to a tie, on a scale that suits the solver's absolute tolerances.
        self._level = (before + before.T) / 2 if tied is None else tied
        self._unit = float(np.abs(before - self._level).max()) or 1.0
        self._gain = (before - self._level) / self._unit
        np.fill_diagonal(self._gain, 0)

    def solve(self, deadline: float) -> Order:
        has_ties = self._tied is not None
        if self._size <= (_ENUMERATED_TIED if has_ties else _ENUMERATED_STRICT):
            orders, relations = _all_orders(self._size, has_ties)
            ranks = orders[np.argmin((relations @ self._gain.ravel()).round(10))]
            shortfall = 0.0
        else:
            ranks, shortfall = self._branch_and_cut(deadline)
        cost = _cost(ranks, self._before, self._tied)
        return Order(ranks, cost, cost - shortfall * self._unit)

    def _value(self, ranks: Ints) -> float:
        return float(self._gain[ranks[:, None] < ranks].sum())

    def _branch_and_cut(self, deadline: float) -> tuple[Ints, float]:
        """Solve for above[a, b], first fractional, adding the transitivity constraints that a solution breaks."""
        size = self._size
        gain = self._gain
        best = self._improved(-gain.sum(axis=1) + gain.sum(axis=0))
        above = ((gain < gain.T) & (gain < 0)) + (gain == gain.T) / 2
        bound = float(np.minimum(np.minimum(gain, gain.T), 0).sum() / 2)
        first, second = np.triu_indices(size, 1)
        pairs = _rows_of(np.column_stack([first * size + second, second * size + first]), [1, 1], size)
        constraints = [LinearConstraint(pairs, self._tied is None, 1)]
        is_integer = False
        while bound < self._value(best) - _SLACK and (left := deadline - time.monotonic()) > 0:
            cuts = _broken_triangles(above)
            if len(cuts):
                constraints.append(LinearConstraint(_rows_of(cuts, [1, -1, -1], size), ub=0))
            elif is_integer:
                break
            else:
                is_integer = True
            options = {"time_limit": min(left, 1e9), "mip_rel_gap": 0}
            found = milp(gain.ravel(), integrality=is_integer, bounds=(0, 1), constraints=constraints, options=options)
            if found.x is None:
                break
            above = found.x.reshape(size, size) * ~np.eye(size, dtype=bool)
            above = above.round() if is_integer else above
            if is_integer:
                bound = max(bound, found.mip_dual_bound)
            elif found.success:
                bound = max(bound, found.fun)
            net_wins = (above.sum(axis=1) - above.sum(axis=0)).round(6)
            best = min(best, self._improved(net_wins), key=self._value)
        shortfall = self._value(best) - bound
        return best, shortfall if shortfall > 2 * _SLACK else 0.0

    def _improved(self, scores: Floats) -> Ints:
        """Start from the order of the scores, and move single items to their best places until none helps."""
        has_ties = self._tied is not None
        place = shared_ranks(scores) if has_ties else np.argsort(np.argsort(-scores, kind="stable"))
        has_moved = True
        while has_moved:
            has_moved = False
            for item in range(self._size):
                # Buckets lie at the odd places, and the even ones lie between them.
                place = 2 * np.unique(place, return_inverse=True)[1] + 1
                n_places = place.max() + 2
                as_loser = np.bincount(place, self._gain[:, item], n_places)
                as_winner = np.bincount(place, self._gain[item], n_places)
                costs = np.cumsum(as_loser) - as_loser + as_winner.sum() - np.cumsum(as_winner)
                target = int(np.argmin(costs)) if has_ties else 2 * int(np.argmin(costs[::2]))
                if costs[target] < costs[place[item]] - 1e-9:
                    place[item] = target
                    has_moved = True
        return shared_ranks(-place)


def _rows_of(columns: Ints, coefficients: list[int], size: int) -> sparse.csr_array:
    entries = np.tile(coefficients, len(columns)), columns.ravel(), len(coefficients) * np.arange(len(columns) + 1)
    return sparse.csr_array(entries, shape=(len(columns), size * size))


def _broken_triangles(above: Floats) -> Ints:
    """Return the variables (ac, ab, bc) where a is above c, yet neither above b nor b above c."""
    size = len(above)
    found = []
    is_strict = np.allclose((above + above.T)[~np.eye(size, dtype=bool)], 1)
    for middle in range(size):
        excess = above - above[:, middle, None] - above[middle]
        excess[np.diag_indices(size)] = 0
        top, bottom = np.nonzero(excess > _SLACK)
        if is_strict:  # Then the three rotations of a cycle are one constraint.
            is_first_rotation = (middle < top) & (middle < bottom)
            top = top[is_first_rotation]
            bottom = bottom[is_first_rotation]
        worst = np.argsort(-excess[top, bottom], kind="stable")[:_CUTS_PER_ITEM]
        top = top[worst]
        bottom = bottom[worst]
        found.append(np.column_stack([top * size + bottom, top * size + middle, middle * size + bottom]))
    return np.vstack(found)
