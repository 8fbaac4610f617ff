"""Standard errors and paired tests, over units that are independent of each other: groups, users, or else rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import stats

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints

_N_DRAWS = 400
_MAX_DRAWN_UNITS = 5_000
_ROUNDING = 1e-12


def _bootstrap(metric: Callable[[Ints], float], n_units: int) -> tuple[float, list[float]] | None:
    """Return the standard error of a metric of units, and its draws; or None if there are too few units.

    Of a large file each draw takes only some units, and the error is scaled down by the square root of their share.
    """
    rng, size, draws = np.random.default_rng(0), min(n_units, _MAX_DRAWN_UNITS), []
    for _ in range(_N_DRAWS):
        with suppress(InputError):  # A draw may miss all the units that have something to measure.
            draws.append(metric(rng.integers(n_units, size=size)))
    if n_units < 3 or len(draws) < _N_DRAWS / 2:
        return None
    return float(np.std(draws) * np.sqrt(size / (n_units - 1))), draws


def bootstrap_interval(metric: Callable[[Ints], float], n_units: int, value: float) -> tuple[float, float] | None:
    """Return Student's 95% interval around the value, with the bootstrap's standard error."""
    if (drawn := _bootstrap(metric, n_units)) is None:
        return None
    error, draws = drawn
    return student_interval(value, error, n_units, draws)


def student_interval(value: float, error: float, n_units: int, seen: list[float]) -> tuple[float, float]:
    """Return the 95% interval. Going no further than any value that was `seen` keeps a share between 0 and 1."""
    margin = stats.t.ppf(0.975, n_units - 1) * error
    lower, upper = np.clip([value - margin, value + margin], min(value, *seen), max(value, *seen))
    return float(lower), float(upper)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Correct p-values for their number.

    >>> holm([0.04, None, 0.01])
    [0.04, None, 0.02]
    """
    known = np.array([np.nan if p_value is None else p_value for p_value in p_values])
    order = np.argsort(known)[: np.count_nonzero(~np.isnan(known))]
    known[order] = np.minimum(np.maximum.accumulate(known[order] * np.arange(len(order), 0, -1)), 1)
    return [None if np.isnan(p_value) else p_value for p_value in known.tolist()]


class Difference(NamedTuple):
    """One model's metric less another's, with Student's 95% interval and two-sided p-value."""

    difference: float
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    wins: int | None = None
    losses: int | None = None
    ties: int | None = None

    @classmethod
    def of_means(cls, own: Floats, other: Floats, sign: int) -> "Difference":
        """Take a value per unit, or NaN. `sign` is −1 if less is better."""
        leads = (own - other)[~np.isnan(own - other)]
        leads[np.abs(leads) < _ROUNDING] = 0
        error = stats.sem(leads) if len(leads) > 2 else None
        return cls.tested(float(leads.mean()), error, len(leads)).counting(leads, sign)

    def counting(self, leads: Floats, sign: int) -> "Difference":
        """Add how many units each side leads on. NaN counts for neither."""
        wins = int(np.sum(sign * leads > _ROUNDING))
        losses = int(np.sum(sign * leads < -_ROUNDING))
        return self._replace(wins=wins, losses=losses, ties=int(np.sum(np.abs(leads) <= _ROUNDING)))

    @classmethod
    def of_metrics(
        cls, own: Callable[[Ints], float], other: Callable[[Ints], float], n_units: int, more_error: float = 0.0
    ) -> "Difference":
        """Take metrics that are no means, such as F1. Both are measured on the same draws, which lack `more_error`."""

        def lead(units: Ints) -> float:
            return own(units) - other(units)

        drawn = _bootstrap(lead, n_units)
        return cls.tested(
            lead(np.arange(n_units)), None if drawn is None else float(np.hypot(drawn[0], more_error)), n_units
        )

    @classmethod
    def tested(cls, lead: float, error: float | None, n_units: int) -> "Difference":
        if error is None:
            return cls(lead)
        if error < _ROUNDING:  # All units agree, so only their number speaks: this is the sign test.
            return cls(lead, p_value=0.5 ** (n_units - 1)) if lead else cls(0.0, 0.0, 0.0, 1.0)
        margin = float(stats.t.ppf(0.975, n_units - 1) * error)
        return cls(lead, lead - margin, lead + margin, float(2 * stats.t.sf(abs(lead) / error, n_units - 1)))
