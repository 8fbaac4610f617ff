"""A Gaussian filter over contests in order of time.

An item's skill is a level that walks at random, plus a form that fades (an Ornstein-Uhlenbeck process), plus an offset
for the contest's context. These Gaussian processes are Markov, so a contest costs the same however many came before
it. Each item keeps the covariance of its own components; that between items is dropped (assumed density filtering).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from preflearn._utils.compilation import compiled, inlined
from preflearn._utils.types import Floats, Ints
from preflearn.consensus._contests import Contests

LEVEL, FORM, CONTEXTS = range(3)
N_OF_EACH_KIND = 4
"""So many of the first settings may have a value per kind of item."""
_STRENGTH, _VARIANCE, _SLOPE, _CURVATURE, _WORTH, _LEFT = range(6)
_MARGIN_DEGREES = 8.0  # Of Student's t, so that one rout does not outweigh a season.


class Dynamics(NamedTuple):
    """The model's settings. Variances are in squared log-odds, and rates per unit of time."""

    level_variance: Any
    drift_variance: Any
    form_variance: Any
    fading_rate: Any
    context_variance: float
    tie_width: float
    """A game is tied if the lead plus logistic noise is nearer to 0 than this."""
    margin_scale: float
    """The log-odds that one point of margin stands for."""
    margin_variance: float
    place_decay: float
    """Later places say less. From place p, for p = 1, 2, 4 and so on, strengths count p ** −place_decay times."""

    def of_items(self, kinds: Ints) -> "Dynamics":
        own: Any = {name: np.take(getattr(self, name), kinds, mode="clip") for name in self._fields[:N_OF_EACH_KIND]}
        return self._replace(**own)


class Filtered(NamedTuple):
    win: Floats
    """Each side's chance, before its contest."""
    chances: Floats
    """For each side, the chance of its place given those before it. That of a whole game is at its first side."""
    misfits: Floats
    """Each margin's squared error over its expected size, which should average 1. NaN without a margin."""
    skills: Floats
    """Shape (n_members, 2): the mean and variance of level plus form, after the contest."""
    means: Floats
    """Shape (n_items, components), after each item's last contest."""
    covariances: Floats
    last_times: Floats
    """NaN for an item without a contest."""
    effects: Floats


def run_filter(contests: Contests, dynamics: Dynamics, kinds: Ints, effect_variances: Floats) -> Filtered:
    """`contests` must be in order of time, and not empty. `kinds` has each item's kind."""
    own = dynamics.of_items(kinds)
    size = CONTEXTS + contests.contexts.max() + 1
    prior = np.full((len(kinds), size), dynamics.context_variance, dtype=float)
    prior[:, LEVEL] = own.level_variance
    prior[:, FORM] = own.form_variance
    found = Filtered(
        win=np.empty(len(contests.places)),
        chances=np.ones(len(contests.places)),
        misfits=np.full(len(contests), np.nan),
        skills=np.empty((len(contests.members), 2)),
        means=np.zeros(prior.shape),
        covariances=prior[:, None] * np.eye(size),
        last_times=np.full(len(kinds), np.nan),
        effects=np.zeros(len(effect_variances)),
    )
    layout = (contests.side_starts, contests.member_starts, contests.members, contests.by_place, contests.contexts)
    results = (contests.times, contests.places, contests.margins, contests.covariates)
    settings = (np.column_stack(own[1:N_OF_EACH_KIND]).astype(float), np.array(own[N_OF_EACH_KIND:], dtype=float))
    room = (np.empty((contests.n_sides.max(), 6)), np.zeros((len(kinds), 3)), np.empty(size))
    _filter(*map(np.ascontiguousarray, layout + results), *settings, *found, effect_variances.copy(), *room)
    return found


def skills_at(found: Filtered, own: Dynamics, time: float, context: int) -> tuple[Floats, Floats]:
    """Return each item's mean and variance at a time after its last contest. `own` has each item's settings."""
    elapsed = np.nan_to_num(time - found.last_times)
    loadings = np.zeros_like(found.means)
    loadings[:, LEVEL] = 1
    loadings[:, FORM] = np.exp(-own.fading_rate * elapsed)
    variances = added_variance(own, elapsed)
    if CONTEXTS + context >= loadings.shape[1]:  # No game has been played there yet.
        variances += own.context_variance
    elif context >= 0:
        loadings[:, CONTEXTS + context] = 1
    variances += np.einsum("ij,ijk,ik->i", loadings, found.covariances, loadings)
    return (loadings * found.means).sum(axis=1), variances


def added_variance(own: Dynamics, elapsed: Floats) -> Floats:
    """Return the doubt that this much time adds to a skill that was known."""
    return own.drift_variance * elapsed - own.form_variance * np.expm1(-2 * own.fading_rate * elapsed)


@compiled
def _filter(
    side_starts: Ints,
    member_starts: Ints,
    members: Ints,
    by_place: Ints,
    contexts: Ints,
    times: Floats,
    places: Floats,
    margins: Floats,
    covariates: Floats,
    rates: Floats,
    shared: Floats,
    win: Floats,
    chances: Floats,
    misfits: Floats,
    skills: Floats,
    means: Floats,
    covariances: Floats,
    last_times: Floats,
    effects: Floats,
    effect_variances: Floats,
    sides: Floats,
    items: Floats,
    link: Floats,
) -> None:
    """`sides` is room for one contest. `items` is room for each item's variance, and the slope and curvature on it."""
    for contest in range(len(times)):
        start = side_starts[contest]
        stop = side_starts[contest + 1]
        is_fixture = math.isnan(places[start])
        own = CONTEXTS + contexts[contest]
        for side in range(start, stop):
            strength = variance = 0.0
            for member in range(member_starts[side], member_starts[side + 1]):
                item = members[member]
                elapsed = times[contest] - last_times[item]
                if elapsed > 0:
                    _let_time_pass(item, elapsed, rates, means, covariances)
                if elapsed > 0 or not is_fixture:  # A level starts to walk at the item's first contest.
                    last_times[item] = times[contest]
                items[item, 0] = _link(item, own, covariances, link)
                strength += means[item, LEVEL] + means[item, FORM] + (means[item, own] if own >= CONTEXTS else 0.0)
                variance += items[item, 0]
            for k in range(len(effects)):
                strength += effects[k] * covariates[side, k]
                variance += effect_variances[k] * covariates[side, k] ** 2
            sides[side - start, _STRENGTH] = strength
            sides[side - start, _VARIANCE] = variance

        if stop - start == 2:
            misfits[contest] = _game(start, places, margins[contest], shared, sides, win, chances)
        else:
            _race(start, stop, by_place, places, shared[4], sides, win, chances)
        if is_fixture:
            continue

        # An item may be on several sides, as a trainer is. Each is an observation of it, and their precisions add.
        for side in range(start, stop):
            for member in range(member_starts[side], member_starts[side + 1]):
                item = members[member]
                rest = 1 - sides[side - start, _CURVATURE] * items[item, 0]
                items[item, 1] += sides[side - start, _SLOPE] / rest
                items[item, 2] += sides[side - start, _CURVATURE] / rest
        for member in range(member_starts[start], member_starts[stop]):
            item = members[member]
            shrink = 1 / (1 + _link(item, own, covariances, link) * items[item, 2])
            for j in range(len(link)):
                means[item, j] += shrink * items[item, 1] * link[j]
                for k in range(len(link)):
                    covariances[item, j, k] -= shrink * items[item, 2] * link[j] * link[k]
            items[item, 1] = items[item, 2] = 0
            skills[member, 0] = means[item, LEVEL] + means[item, FORM]
            skills[member, 1] = _link(item, -1, covariances, link)
        for k in range(len(effects)):
            slope = precision = 0.0
            for side in range(start, stop):
                value = covariates[side, k]
                rest = 1 - sides[side - start, _CURVATURE] * effect_variances[k] * value**2
                slope += sides[side - start, _SLOPE] * value / rest
                precision += sides[side - start, _CURVATURE] * value**2 / rest
            effect_variances[k] /= 1 + effect_variances[k] * precision
            effects[k] += effect_variances[k] * slope


@inlined
def _let_time_pass(item: int, elapsed: float, rates: Floats, means: Floats, covariances: Floats) -> None:
    """`rates` has each item's drift variance, form variance and fading rate."""
    kept = math.exp(-rates[item, 2] * elapsed)
    means[item, FORM] *= kept
    for k in range(means.shape[1]):
        covariances[item, FORM, k] *= kept
        covariances[item, k, FORM] *= kept
    covariances[item, FORM, FORM] += rates[item, 1] * (1 - kept * kept)
    covariances[item, LEVEL, LEVEL] += rates[item, 0] * elapsed


@inlined
def _link(item: int, own: int, covariances: Floats, link: Floats) -> float:
    """Fill in the covariance of each component with the skill, and return the skill's variance."""
    for k in range(len(link)):
        link[k] = covariances[item, LEVEL, k] + covariances[item, FORM, k]
        if own >= CONTEXTS:
            link[k] += covariances[item, own, k]
    return link[LEVEL] + link[FORM] + (link[own] if own >= CONTEXTS else 0.0)


@inlined
def _game(
    start: int, places: Floats, margin: float, shared: Floats, sides: Floats, win: Floats, chances: Floats
) -> float:
    """Fill in the slope and curvature of the log of the result's chance, by each strength. Return the misfit."""
    _, tie_width, margin_scale, margin_variance, _ = shared
    lead = sides[0, _STRENGTH] - sides[1, _STRENGTH]
    variance = sides[0, _VARIANCE] + sides[1, _VARIANCE]
    # MacKay's approximation to the mean of the logistic function over a normal lead.
    sharpness = 1 / math.sqrt(1 + math.pi * variance / 8)
    won = 1 / (1 + math.exp(sharpness * (tie_width - lead)))
    lost = 1 / (1 + math.exp(sharpness * (tie_width + lead))) if tie_width else 1 - won
    win[start] = won
    win[start + 1] = lost
    if places[start] < places[start + 1]:
        chances[start] = won
        slope = sharpness * (1 - won)
        curvature = sharpness**2 * won * (1 - won)
    elif places[start] > places[start + 1]:
        chances[start] = lost
        slope = -sharpness * (1 - lost)
        curvature = sharpness**2 * lost * (1 - lost)
    else:
        chances[start] = 1 - won - lost
        slope = sharpness * (lost - won)
        # The approximation could take away more variance than there is.
        curvature = min(sharpness**2 * (won * (1 - won) + lost * (1 - lost)), 0.9 / variance)
    misfit = math.nan
    if not math.isnan(margin) and margin_scale > 0:
        surprise = margin_scale * margin - lead
        inflation = (_MARGIN_DEGREES + surprise**2 / (variance + margin_variance)) / (_MARGIN_DEGREES + 1)
        curvature = 1 / (variance + margin_variance * inflation)
        slope = surprise * curvature
        misfit = surprise**2 / (variance + margin_variance) / inflation
    sides[0, _SLOPE] = slope
    sides[1, _SLOPE] = -slope
    sides[0, _CURVATURE] = sides[1, _CURVATURE] = curvature
    return misfit


@compiled
def _race(
    start: int, stop: int, by_place: Ints, places: Floats, decay: float, sides: Floats, win: Floats, chances: Floats
) -> None:
    """Like `_game`, for Plackett and Luce's model. Tied sides are each chosen from the same field (Breslow)."""
    size = stop - start
    variance = 0.0
    best = -math.inf
    for own in range(size):
        variance += 2 * sides[own, _VARIANCE] / size
        best = max(best, sides[own, _STRENGTH])
        sides[own, _SLOPE] = sides[own, _CURVATURE] = 0
    sharpness = 1 / math.sqrt(1 + math.pi * variance / 8)
    last_place = places[by_place[stop - 1]]
    first = start
    while first == start or places[by_place[first]] < last_place:  # A run of places with one scale.
        n_before = first - start
        scale = sharpness * (1 + n_before) ** -decay
        left = 0.0
        for at in range(stop - 1, first - 1, -1):
            own = by_place[at] - start
            sides[own, _WORTH] = math.exp(max(scale * (sides[own, _STRENGTH] - best), -300))
            left += sides[own, _WORTH]
            sides[own, _LEFT] = left
        if first == start:
            for own in range(size):
                win[start + own] = sides[own, _WORTH] / left
            if not places[by_place[start]] < last_place:
                return
        at = first
        shares = squares = 0.0
        while at <= start + 2 * n_before and places[by_place[at]] < last_place:
            left = sides[by_place[at] - start, _LEFT]
            tier = at
            while places[by_place[at]] == places[by_place[tier]]:
                at += 1
            shares += (at - tier) / left
            squares += (at - tier) / left / left
            for tied in range(tier, at):
                own = by_place[tied] - start
                chances[start + own] = sides[own, _WORTH] / left
                sides[own, _SLOPE] += scale
                _take_expected(own, scale, shares, squares, sides)
        for later in range(at, stop):
            _take_expected(by_place[later] - start, scale, shares, squares, sides)
        first = at
    for own in range(size):  # A Newton step, from the prior.
        shrink = 1 / (1 + sides[own, _VARIANCE] * sides[own, _CURVATURE])
        sides[own, _SLOPE] *= shrink
        sides[own, _CURVATURE] *= shrink


@inlined
def _take_expected(own: int, scale: float, shares: float, squares: float, sides: Floats) -> None:
    worth = sides[own, _WORTH]
    sides[own, _SLOPE] -= scale * worth * shares
    sides[own, _CURVATURE] += scale**2 * worth * (shares - worth * squares)
