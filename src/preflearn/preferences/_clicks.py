"""Blocks from a log of clicks on result lists."""

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import offsets_of
from preflearn._utils.checks import as_floats, as_vector, check_option
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.preferences._blocks import Blocks, node_sets, single_nodes
from preflearn.targets import Groups

CLICK_RULES = ("skip_above", "unclicked")


def inverse_propensities(propensity: ArrayLike | None, position: Floats, clip: float) -> Floats:
    if not 0 <= clip <= 1:
        raise InputError(f"clip is the smallest propensity to use, from 0 to 1; got {clip!r}.")
    if propensity is None:
        return np.ones(len(position))
    seen = as_floats(propensity, "propensity")
    seen = np.power(position, -seen) if seen.ndim == 0 else as_vector(seen, "propensity", len(position))
    if ((seen <= 0) | (seen > 1)).any():
        raise InputError(
            "propensity must be each row's chance of being seen, above 0 and up to 1, or an exponent from 0 up."
        )
    return 1 / np.maximum(seen, clip)


def check_clicks(clicks: ArrayLike, positions: ArrayLike) -> tuple[Floats, Floats]:
    clicked = as_vector(clicks, "clicks")
    position = as_vector(positions, "positions", len(clicked))
    is_odd = (clicked != 0) & (clicked != 1)
    if is_odd.any():
        raise InputError(
            f"Row {np.argmax(is_odd)} has the click {clicked[is_odd][0]:g}. Use 1 for clicked and 0 for not."
        )
    is_odd = (position < 1) | (position % 1 != 0)
    if is_odd.any():
        raise InputError(f"Row {np.argmax(is_odd)} has the position {position[is_odd][0]:g}. Count positions from 1.")
    return clicked, position


def click_blocks(clicked: Floats, position: Floats, groups: Groups, cost: Floats, rule: str) -> Blocks:
    """One block per click. The unclicked rows of a list lie in order of position, so those above are a range."""
    check_option(rule, "rule", CLICK_RULES)
    order = np.lexsort((position, groups.codes))
    group = groups.codes[order]
    is_click = clicked[order] == 1
    is_repeat = (np.diff(group) == 0) & (np.diff(position[order]) == 0)
    if is_repeat.any():
        row = order[np.argmax(is_repeat)]
        raise InputError(
            f"The group {groups.ids.tolist()[groups.codes[row]]!r} has two rows at position {position[row]:g}. "
            "Give each showing of a result list its own group id."
        )
    skipped = order[~is_click]
    clicks = order[is_click]
    bounds = offsets_of(np.bincount(group[~is_click], minlength=len(groups)))
    stop = np.cumsum(~is_click)[is_click] if rule == "skip_above" else bounds[group[is_click] + 1]
    own = len(skipped) + np.arange(len(clicks))
    losers = node_sets(bounds[group[is_click]], stop)
    return Blocks.build(
        np.append(skipped, clicks), single_nodes(own), losers, supervision=group[is_click], cost=cost[clicks]
    )
