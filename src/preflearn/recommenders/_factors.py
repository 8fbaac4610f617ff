"""Stochastic steps for latent factors, on arcs that are drawn and never listed."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from preflearn._utils.arrays import run_ids, run_offsets
from preflearn._utils.compilation import compiled, vectorised
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Floats, Ints, Mask
from preflearn.losses import Logistic, Loss, Softmax
from preflearn.recommenders._interactions import Interactions
from preflearn.solvers import tabulate, tangent_at

IMPLICIT, PAIRWISE, ORDINAL, GRADED = range(4)
_UNSEEN_SHARE = 0.8


class Factors(NamedTuple):
    """A score is users[u] · items[i] + item_bias[i] + user_bias[u]."""

    users: Array
    items: Array
    user_bias: Floats
    item_bias: Floats
    thresholds: Floats


class History(NamedTuple):
    """Each user's items lie together, sorted by rising grade and then by item."""

    starts: Ints
    user: Ints
    item: Ints
    grade: Ints
    n_lower: Ints
    """How many of the same user's items have a lower grade."""
    seen: Ints
    """The same items, sorted by item alone."""
    unseen_share: Floats
    """The share of this item's arcs that go to unseen items. The rest go to those of a lower grade."""


class Schedule(NamedTuple):
    loss: Loss
    alpha: float
    learning_rate: float
    n_epochs: int


def history_of(rows: Interactions, grade: Ints, is_liked: Mask, mode: int) -> tuple[History, Ints]:
    """Also return the row of `rows` behind each entry."""
    starts, order = rows.starts, np.lexsort((grade, rows.user))
    tiers = run_offsets(rows.user, grade[order])
    n_lower = tiers[run_ids(tiers)] - starts[rows.user]
    beats_unseen = is_liked[order] & (np.diff(starts)[rows.user] < rows.n_items) & (mode in (IMPLICIT, GRADED))
    share = np.where(beats_unseen, np.where(n_lower > 0, _UNSEEN_SHARE, 1.0), 0.0)
    return History(starts, rows.user, rows.item[order], grade[order], n_lower, rows.item, share), order


def fit_factors(
    history: History, strength: Floats, mode: int, schedule: Schedule, shape: tuple[int, int], rng: np.random.Generator
) -> Factors:
    """Fit item factors of this shape. Each of the history's interactions is drawn in proportion to its `strength`."""
    if not _has_arcs(history, mode).any() or (mode == ORDINAL and not history.grade.any()):
        raise NoPreferenceError(
            "No user prefers one item to another: all ratings are equal, or all items seen. Check the data."
        )
    n_users, (n_items, n_factors) = len(history.starts) - 1, shape
    users = rng.normal(0, 0.1 / n_factors**0.5, (n_users, n_factors)).astype(np.float32)
    items = rng.normal(0, 0.1 / n_factors**0.5, shape).astype(np.float32)
    below = np.cumsum(np.bincount(history.grade))[:-1] / len(history.grade) if mode == ORDINAL else np.empty(0)
    model = Factors(users, items, np.zeros(n_users), np.zeros(n_items), logit(below))
    usable, table = np.flatnonzero(_has_arcs(history, mode)), _table_of(schedule.loss)
    chances = strength[usable] / strength[usable].sum()
    for epoch, rate in enumerate(_rates(schedule)):
        order = rng.choice(usable, len(usable), p=chances) if np.ptp(chances) else rng.permutation(usable)
        total = _run_epoch(history, order, rng.random(len(usable)), mode, table, model, rate, schedule.alpha, 1.0)
        report_progress("Training", epoch / schedule.n_epochs, f"mean loss {total / len(usable):.4f}")
    if not np.isfinite(users.sum() + items.sum()):
        raise FloatingPointError("The factors overflowed. Lower learning_rate, or raise alpha.")
    return model


def seconds_for_factors(n_rows: int, n_factors: int, n_epochs: int) -> float:
    """Foresee roughly how long `fit_factors` takes."""
    return n_rows * n_epochs * (2e-7 + 3e-9 * n_factors)


def fold_in(model: Factors, history: History, strength: Floats, mode: int, schedule: Schedule, seed: int) -> Factors:
    """Fit new users while the items stay. Each user gets the same draws whoever else is asked for."""
    users = np.zeros((len(history.starts) - 1, model.items.shape[1]), dtype=np.float32)
    items = np.array(model.items, dtype=np.float32), np.array(model.item_bias, dtype=np.float64)
    found = Factors(users, items[0], np.zeros(len(users)), items[1], np.array(model.thresholds, dtype=np.float64))
    usable, table = _has_arcs(history, mode), _table_of(schedule.loss)
    for start, stop in pairwise(history.starts):
        own, rng = start + np.flatnonzero(usable[start:stop]), np.random.default_rng(seed)
        if not len(own):
            continue
        order = rng.choice(own, (schedule.n_epochs, len(own)), p=strength[own] / strength[own].sum())
        for rate, entries, draws in zip(_rates(schedule), order, rng.random(order.shape), strict=True):
            _run_epoch(history, entries, draws, mode, table, found, rate, schedule.alpha, 0.0)
    return found


def _has_arcs(history: History, mode: int) -> Mask:
    return (history.n_lower > 0) | (history.unseen_share > 0) | (mode == ORDINAL)


def _table_of(loss: Loss) -> Floats:
    # A step draws one arc, and on one arc softmax is logistic.
    return tabulate(Logistic() if isinstance(loss, Softmax) else loss)


def _rates(schedule: Schedule) -> list[float]:
    return [schedule.learning_rate * (1 - 0.9 * epoch / schedule.n_epochs) for epoch in range(schedule.n_epochs)]


@compiled
def _unseen_item(history: History, user: int, n_items: int, draw: float) -> int:
    """Return one of the user's unseen items, uniformly, by bisecting for how many seen ones precede it."""
    start = low = history.starts[user]
    high = history.starts[user + 1]
    wanted = int(draw * (n_items - (high - start)))
    while low < high:
        middle = (low + high) >> 1
        if history.seen[middle] - (middle - start) <= wanted:
            low = middle + 1
        else:
            high = middle
    return wanted + low - start


@vectorised
def _run_epoch(
    history: History,
    order: Ints,
    draws: Floats,
    mode: int,
    table: Floats,
    model: Factors,
    rate: float,
    decay: float,
    moves: float,
) -> float:
    """Take one step for each listed interaction, and return the summed loss. If `moves` is 0, only users change."""
    n_items, thresholds, total = len(model.items), model.thresholds, 0.0
    keep, item_keep = np.float32(1 - rate * decay), np.float32(1 - moves * rate * decay)
    for turn in range(len(order)):
        entry = order[turn]
        user, item = history.user[entry], history.item[entry]
        taste, better = model.users[user], model.items[item]
        score = np.float32(0)
        if mode == ORDINAL:
            for f in range(len(taste)):
                score += taste[f] * better[f]
            value, descent = score + model.item_bias[item] + model.user_bias[user], 0.0
            for t in range(len(thresholds)):
                side = 1.0 if t < history.grade[entry] else -1.0
                loss, slope = tangent_at(table, side * (value - thresholds[t]))
                slope = side * min(slope, 4.0)
                total, descent = total + loss, descent + slope / np.sqrt(len(thresholds))
                thresholds[t] = max(thresholds[t] - moves * rate * slope / 20, thresholds[t - 1] if t else -np.inf)
            step, item_step = np.float32(rate * descent), np.float32(moves * rate * descent)
            for f in range(len(taste)):
                taste[f], better[f] = keep * taste[f] + step * better[f], item_keep * better[f] + item_step * taste[f]
            model.user_bias[user] = keep * model.user_bias[user] + step
            model.item_bias[item] = item_keep * model.item_bias[item] + item_step
            continue
        share = history.unseen_share[entry]
        if draws[turn] < share:
            rival = _unseen_item(history, user, n_items, draws[turn] / share)
        else:
            place = int((draws[turn] - share) / (1 - share) * history.n_lower[entry])
            rival = history.item[history.starts[user] + place]
        worse = model.items[rival]
        for f in range(len(taste)):
            score += taste[f] * (better[f] - worse[f])
        loss, slope = tangent_at(table, score + model.item_bias[item] - model.item_bias[rival])
        total += loss
        step = np.float32(rate * min(slope, 4.0))  # Unbounded slopes would throw the factors out of range.
        item_step = np.float32(moves) * step
        for f in range(len(taste)):
            own, high, low = taste[f], better[f], worse[f]
            taste[f], better[f], worse[f] = (
                keep * own + step * (high - low),
                item_keep * high + item_step * own,
                item_keep * low - item_step * own,
            )
        model.item_bias[item] = item_keep * model.item_bias[item] + item_step
        model.item_bias[rival] = item_keep * model.item_bias[rival] - item_step
    return total
