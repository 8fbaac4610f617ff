"""Any loss as a table of tangents, which is how compiled loops can use a loss written in Python."""

import functools

import numpy as np

from preflearn._utils.compilation import compiled
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.losses import NAMED_LOSSES, Loss, Softmax

REACH = 64.0
DENSITY = 1024


def tabulate(loss: Loss) -> Floats:
    """Return tangents of a loss on a grid of margins, as (−slope, height at margin 0).

    Any mixture of two of them lies below a convex loss, so a dual bound stays true between grid points.
    """
    if isinstance(loss, Softmax):
        raise InputError(
            'partial_fit and solver="online" step on one arc at a time, so they do not take loss="softmax". '
            'Use loss="logistic", or fit with solver="auto".'
        )
    cannot_change = type(loss) in NAMED_LOSSES.values()
    return _remembered_tangents(loss) if cannot_change else _tangents(loss)


def _tangents(loss: Loss) -> Floats:
    margins = np.linspace(-REACH, REACH, int(2 * REACH * DENSITY) + 1)
    descent = -loss.derivative(margins)
    return np.column_stack([descent, loss.value(margins) + descent * margins])


_remembered_tangents = functools.lru_cache(maxsize=8)(_tangents)


@compiled
def tangent_at(table: Floats, margin: float) -> tuple[float, float]:
    """Return the loss and its −slope, from the tangent at the grid point below."""
    position = (margin + REACH) * DENSITY
    cell = int(min(position, len(table) - 1.0)) if position > 0 else 0
    return max(table[cell, 1] - table[cell, 0] * margin, 0.0), table[cell, 0]
