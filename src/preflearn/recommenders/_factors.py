"""Stochastic steps for latent factors, on arcs that are drawn and never listed."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from preflearn._utils.arrays import offsets_of, run_ids, run_offsets
from preflearn._utils.compilation import compiled, vectorised
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Floats, Ints
from preflearn.losses import Logistic, Loss, Softmax
from preflearn.solvers import tabulate, tangent_at

IMPLICIT, PAIRWISE, ORDINAL = range(3)


class Factors(NamedTuple):
    """A score is users[u] · items[i] + item_bias[i] + user_bias[u]."""

    users: Array
    items: Array
    user_bias: Floats
    item_bias: Floats
    thresholds: Floats


class History(NamedTuple):
    """Each user's items lie together, sorted by item for implicit feedback and otherwise by rising grade."""

    starts: Ints
    user: Ints
    item: Ints
    grade: Ints
    n_lower: Ints
    """How many of the same user's items have a lower grade."""

    @classmethod
    def of(cls, user: Ints, item: Ints, grade: Ints, n_users: int) -> "History":
        """Take distinct interactions that are sorted by user and then by item."""
        starts, order = offsets_of(np.bincount(user, minlength=n_users)), np.lexsort((grade, user))
        tiers = run_offsets(user, grade[order])
        return cls(starts, user, item[order], grade[order], tiers[run_ids(tiers)] - starts[user])


def fit_factors(
    history: History,
    strength: Floats,
    mode: int,
    loss: Loss,
    *,
    n_items: int,
    n_factors: int,
    alpha: float,
    learning_rate: float,
    n_epochs: int,
    rng: np.random.Generator,
) -> Factors:
    """Each of the history's interactions is drawn in proportion to its `strength`."""
    n_users = len(history.starts) - 1
    has_arcs = {
        IMPLICIT: np.diff(history.starts)[history.user] < n_items,
        PAIRWISE: history.n_lower > 0,
        ORDINAL: np.full(len(history.user), history.grade.any()),
    }
    usable = np.flatnonzero(has_arcs[mode])
    if not len(usable):
        raise NoPreferenceError(
            "No user prefers one item to another: all ratings are equal, or all items seen. Check the data."
        )
    users = rng.normal(0, 0.1 / n_factors**0.5, (n_users, n_factors)).astype(np.float32)
    items = rng.normal(0, 0.1 / n_factors**0.5, (n_items, n_factors)).astype(np.float32)
    below = np.cumsum(np.bincount(history.grade))[:-1] / len(history.grade) if mode == ORDINAL else np.empty(0)
    if isinstance(loss, Softmax):  # A step draws one arc, and on one arc the two are the same.
        loss = Logistic()
    model, table = Factors(users, items, np.zeros(n_users), np.zeros(n_items), logit(below)), tabulate(loss)
    chances = strength[usable] / strength[usable].sum()
    for epoch in range(n_epochs):
        rate = learning_rate * (1 - 0.9 * epoch / n_epochs)
        order = rng.choice(usable, len(usable), p=chances) if np.ptp(chances) else rng.permutation(usable)
        total = _run_epoch(history, order, rng.random(len(usable)), mode, table, model, rate, alpha)
        report_progress("Training", epoch / n_epochs, f"mean loss {total / len(usable):.4f}")
    if not np.isfinite(users.sum() + items.sum()):
        raise FloatingPointError("The factors overflowed. Lower learning_rate, or raise alpha.")
    return model


@compiled
def _unseen_item(history: History, user: int, n_items: int, draw: float) -> int:
    """Return one of the user's unseen items, uniformly, by bisecting for how many seen ones precede it."""
    start = low = history.starts[user]
    high = history.starts[user + 1]
    wanted = int(draw * (n_items - (high - start)))
    while low < high:
        middle = (low + high) >> 1
        if history.item[middle] - (middle - start) <= wanted:
            low = middle + 1
        else:
            high = middle
    return wanted + low - start


@vectorised
def _run_epoch(
    history: History, order: Ints, draws: Floats, mode: int, table: Floats, model: Factors, rate: float, decay: float
) -> float:
    """Take one step for each listed interaction, and return the summed loss."""
    n_items, thresholds, total = len(model.items), model.thresholds, 0.0
    keep = np.float32(1 - rate * decay)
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
                thresholds[t] = max(thresholds[t] - rate * slope / 20, thresholds[t - 1] if t else -np.inf)
            step = np.float32(rate * descent)
            for f in range(len(taste)):
                taste[f], better[f] = keep * taste[f] + step * better[f], keep * better[f] + step * taste[f]
            model.user_bias[user] = keep * model.user_bias[user] + step
            model.item_bias[item] = keep * model.item_bias[item] + step
            continue
        if mode == IMPLICIT:
            rival = _unseen_item(history, user, n_items, draws[turn])
        else:
            rival = history.item[history.starts[user] + int(draws[turn] * history.n_lower[entry])]
        worse = model.items[rival]
        for f in range(len(taste)):
            score += taste[f] * (better[f] - worse[f])
        loss, slope = tangent_at(table, score + model.item_bias[item] - model.item_bias[rival])
        total += loss
        step = np.float32(rate * min(slope, 4.0))  # Unbounded slopes would throw the factors out of range.
        for f in range(len(taste)):
            own, high, low = taste[f], better[f], worse[f]
            taste[f], better[f], worse[f] = (
                keep * own + step * (high - low),
                keep * high + step * own,
                keep * low - step * own,
            )
        model.item_bias[item] = keep * model.item_bias[item] + step
        model.item_bias[rival] = keep * model.item_bias[rival] - step
    return total
