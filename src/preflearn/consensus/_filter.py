"""A Gaussian filter over games in order of time.

An item's skill is a level that walks at random, plus a form that fades (an Ornstein-Uhlenbeck process), plus an offset
for the game's context. These Gaussian processes are Markov, so a game costs the same however many came before it.
Each item keeps the covariance of its own components; that between items is dropped (assumed density filtering).
"""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from preflearn._utils.compilation import compiled
from preflearn._utils.types import Array, Floats, Ints

LEVEL, FORM, CONTEXTS = range(3)
_MARGIN_DEGREES = 8.0  # Of Student's t, so that one rout does not outweigh a season.


class Dynamics(NamedTuple):
    """The model's settings. Variances are in squared log-odds, and rates per unit of time."""

    level_variance: float
    drift_variance: float
    form_variance: float
    fading_rate: float
    context_variance: float
    tie_width: float
    """A game is tied if the lead plus logistic noise is nearer to 0 than this."""
    margin_scale: float
    """The log-odds that one point of margin stands for."""
    margin_variance: float


@dataclass(frozen=True)
class TimedGames:
    """Games, with items and contexts as numbers. A context of -1 is none, and a margin of NaN is unknown."""

    first: Ints
    second: Ints
    times: Floats
    outcome: Floats
    """NaN for a fixture, which is forecast and teaches nothing."""
    margins: Floats
    contexts: Ints
    covariates: Floats

    def __len__(self) -> int:
        return len(self.times)

    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getitem__(self, rows: Array | slice) -> "TimedGames":
        return TimedGames(**{name: column[rows] for name, column in self.columns().items()})

    def followed_by(self, other: "TimedGames") -> "TimedGames":
        theirs = other.columns()
        return TimedGames(**{name: np.concatenate([ours, theirs[name]]) for name, ours in self.columns().items()})


class Filtered(NamedTuple):
    win: Floats
    """The first side's chance, before each game."""
    loss: Floats
    misfits: Floats
    """Each margin's squared error over its expected size, which should average 1. NaN without a margin."""
    skills: Floats
    """Shape (m, 2, 2): each side's mean and variance of level plus form, after each game."""
    means: Floats
    """Shape (n_items, components), after each item's last game."""
    covariances: Floats
    last_times: Floats
    """NaN for an item without a game."""
    effects: Floats


def run_filter(games: TimedGames, dynamics: Dynamics, effect_variances: Floats) -> Filtered:
    """`games` must be in order of time, and not empty."""
    n_items = int(max(games.first.max(), games.second.max())) + 1
    prior = [dynamics.level_variance, dynamics.form_variance] + [dynamics.context_variance] * (games.contexts.max() + 1)
    found = Filtered(
        win=np.empty(len(games)),
        loss=np.empty(len(games)),
        misfits=np.full(len(games), np.nan),
        skills=np.empty((len(games), 2, 2)),
        means=np.zeros((n_items, len(prior))),
        covariances=np.tile(np.diag(prior), (n_items, 1, 1)),
        last_times=np.full(n_items, np.nan),
        effects=np.zeros(len(effect_variances)),
    )
    columns = map(np.ascontiguousarray, games.columns().values())
    _filter(*columns, np.array(dynamics), *found, effect_variances.copy(), np.empty((2, len(prior))))
    return found


def skills_at(found: Filtered, dynamics: Dynamics, time: float, context: int) -> tuple[Floats, Floats]:
    """Return each item's mean and variance at a time after its last game."""
    elapsed = np.nan_to_num(time - found.last_times)
    loadings = np.zeros_like(found.means)
    loadings[:, LEVEL] = 1
    loadings[:, FORM] = np.exp(-dynamics.fading_rate * elapsed)
    variances = added_variance(dynamics, elapsed)
    if CONTEXTS + context >= loadings.shape[1]:  # No game has been played there yet.
        variances += dynamics.context_variance
    elif context >= 0:
        loadings[:, CONTEXTS + context] = 1
    variances += np.einsum("ij,ijk,ik->i", loadings, found.covariances, loadings)
    return (loadings * found.means).sum(axis=1), variances


def added_variance(dynamics: Dynamics, elapsed: Floats) -> Floats:
    """Return the doubt that this much time adds to a skill that was known."""
    return dynamics.drift_variance * elapsed - dynamics.form_variance * np.expm1(-2 * dynamics.fading_rate * elapsed)


@compiled
def _filter(
    first: Ints,
    second: Ints,
    times: Floats,
    outcome: Floats,
    margins: Floats,
    contexts: Ints,
    covariates: Floats,
    dynamics: Floats,
    win: Floats,
    loss: Floats,
    misfits: Floats,
    skills: Floats,
    means: Floats,
    covariances: Floats,
    last_times: Floats,
    effects: Floats,
    effect_variances: Floats,
    links: Floats,
) -> None:
    """`links` is room for the covariance of each side's components with the lead."""
    _, drift_variance, form_variance, fading_rate, _, tie_width, margin_scale, margin_variance = dynamics
    size = means.shape[1]
    for game in range(len(times)):
        lead = variance = 0.0
        is_fixture = math.isnan(outcome[game])
        own = CONTEXTS + contexts[game]
        for side in range(2):
            item, sign = (first[game], 1.0) if side == 0 else (second[game], -1.0)
            elapsed = times[game] - last_times[item]
            if elapsed > 0:
                kept = math.exp(-fading_rate * elapsed)
                means[item, FORM] *= kept
                for k in range(size):
                    covariances[item, FORM, k] *= kept
                    covariances[item, k, FORM] *= kept
                covariances[item, FORM, FORM] += form_variance * (1 - kept * kept)
                covariances[item, LEVEL, LEVEL] += drift_variance * elapsed
            if elapsed > 0 or not is_fixture:  # A level starts to walk at the item's first game.
                last_times[item] = times[game]
            for k in range(size):
                links[side, k] = covariances[item, LEVEL, k] + covariances[item, FORM, k]
                if own >= CONTEXTS:
                    links[side, k] += covariances[item, own, k]
            skills[game, side, 0] = means[item, LEVEL] + means[item, FORM]
            lead += sign * (skills[game, side, 0] + (means[item, own] if own >= CONTEXTS else 0.0))
            variance += links[side, LEVEL] + links[side, FORM] + (links[side, own] if own >= CONTEXTS else 0.0)
        for k in range(len(effects)):
            lead += effects[k] * covariates[game, k]
            variance += effect_variances[k] * covariates[game, k] ** 2

        # MacKay's approximation to the mean of the logistic function over a normal lead.
        sharpness = 1 / math.sqrt(1 + math.pi * variance / 8)
        won = 1 / (1 + math.exp(sharpness * (tie_width - lead)))
        lost = 1 / (1 + math.exp(sharpness * (tie_width + lead))) if tie_width else 1 - won
        win[game] = won
        loss[game] = lost
        if is_fixture:
            continue

        # The slope and curvature, by the lead, of the log of the result's chance give the new moments.
        if not math.isnan(margins[game]) and margin_scale > 0:
            surprise = margin_scale * margins[game] - lead
            inflation = (_MARGIN_DEGREES + surprise**2 / (variance + margin_variance)) / (_MARGIN_DEGREES + 1)
            curvature = 1 / (variance + margin_variance * inflation)
            slope = surprise * curvature
            misfits[game] = surprise**2 / (variance + margin_variance) / inflation
        elif outcome[game] == 1:
            slope = sharpness * (1 - won)
            curvature = sharpness**2 * won * (1 - won)
        elif outcome[game] == 0:
            slope = -sharpness * (1 - lost)
            curvature = sharpness**2 * lost * (1 - lost)
        else:
            slope = sharpness * (lost - won)
            # The approximation could take away more variance than there is.
            curvature = min(sharpness**2 * (won * (1 - won) + lost * (1 - lost)), 0.9 / variance)

        for side in range(2):
            item, sign = (first[game], 1.0) if side == 0 else (second[game], -1.0)
            for j in range(size):
                means[item, j] += sign * slope * links[side, j]
                for k in range(size):
                    covariances[item, j, k] -= curvature * links[side, j] * links[side, k]
            skills[game, side, 0] = means[item, LEVEL] + means[item, FORM]
            skills[game, side, 1] = (
                covariances[item, LEVEL, LEVEL] + 2 * covariances[item, LEVEL, FORM] + covariances[item, FORM, FORM]
            )
        for k in range(len(effects)):
            link = effect_variances[k] * covariates[game, k]
            effects[k] += slope * link
            effect_variances[k] -= curvature * link**2
