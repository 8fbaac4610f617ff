"""Blocks from clicks on result lists."""

import numpy as np

from preflearn._utils.arrays import offsets_of
from preflearn._utils.checks import check_option
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.preferences._blocks import Blocks, node_sets, single_nodes
from preflearn.targets import ClickCounts, Groups

CLICK_RULES = ("all", "skip_above", "unclicked")
_HALF_KNOWN = 3.0  # A result that was seen so often counts half as much as one that was seen without end.


def check_showings(position: Floats, groups: Groups) -> None:
    order = np.lexsort((position, groups.codes))
    is_repeat = (np.diff(groups.codes[order]) == 0) & (np.diff(position[order]) == 0)
    if is_repeat.any():
        row = order[np.argmax(is_repeat)]
        raise InputError(
            f"The group {groups.ids.tolist()[groups.codes[row]]!r} has two rows at position {position[row]:g}. "
            "Give each showing of a result list its own group id."
        )


def click_blocks(counts: ClickCounts, position: Floats, groups: Groups, rule: str, clip: float) -> Blocks:
    """Each clicked result beats those above it in one block, and those below it in another."""
    check_option(rule, "rule", CLICK_RULES)
    if not 0 <= clip <= 1:
        raise InputError(f"clip is the smallest propensity to use, from 0 to 1; got {clip!r}.")
    if rule == "all":
        # The two arcs of a pair differ by both results' trust times the difference of their corrected click rates.
        scale = (1 + _HALF_KNOWN) / (counts.views + _HALF_KNOWN)
        as_winner = counts.clicks * scale
        as_loser = counts.views * scale
    else:
        as_winner = counts.corrected(clip)
        as_loser = counts.presence(position, groups) * (1 - counts.clicks / counts.impressions)
    order = np.lexsort((position, groups.codes))
    group = groups.codes[order]
    loses = as_loser[order] > 0
    wins = np.flatnonzero(as_winner[order] > 0)
    losers_before = offsets_of(loses)
    bounds = losers_before[offsets_of(groups.sizes)]
    sides = [node_sets(bounds[group[wins]], losers_before[wins])]
    if rule != "skip_above":
        sides.append(node_sets(losers_before[wins + 1], bounds[group[wins] + 1]))
    winner = np.arange(len(wins)).repeat(len(sides))
    return Blocks.build(
        np.append(order[loses], order[wins]),
        single_nodes(losers_before[-1] + winner),
        np.stack(sides, axis=1).reshape(-1, 3),
        supervision=group[wins][winner],
        cost=as_winner[order[wins]][winner],
        repeats=np.append(as_loser[order[loses]], np.ones(len(wins))),
    )
