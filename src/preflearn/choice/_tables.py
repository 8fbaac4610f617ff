"""Estimates as the tables that journals print."""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtr

from preflearn._utils.checks import check_level
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Floats

_PUT_OFF = 0.7


def wald_table(
    terms: Sequence[str], values: Floats, errors: Floats, degrees: Floats | None, level: float
) -> pl.DataFrame:
    """Tests and intervals use Student's t with these degrees of freedom, or without them the normal distribution."""
    margin = critical_value(level, degrees) * errors
    distance = np.abs(np.divide(values, errors, out=np.zeros(len(values)), where=errors > 0))
    p = 2 * (ndtr(-distance) if degrees is None else stdtr(degrees, -distance))
    columns = {"coefficient": values, "standard_error": errors, "p": p}
    return pl.DataFrame({"term": list(terms)} | columns | {"lower": values - margin, "upper": values + margin})


def posterior_columns(name: str, draws: Floats, level: float, prefix: str = "") -> dict[str, Floats]:
    """Sum up a column of draws per quantity by its mean and its central interval."""
    check_level(level)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {name: draws.mean(axis=0), f"{prefix}lower": lower, f"{prefix}upper": upper}


def resampled_weights(weights: Floats, n_draws: int) -> Floats:
    """Return a row of the people's weights per draw (the Bayesian bootstrap), since they are a sample themselves."""
    drawn = weights * np.random.default_rng(0).standard_exponential((n_draws, len(weights)))
    return drawn / drawn.sum(axis=1, keepdims=True)


def median_ratios(tastes: Floats, weights: Floats, terms: Sequence[str], base: int, level: float) -> pl.DataFrame:
    """Return the median person's −taste / tastes[base]. Whoever is not put off by the price would pay any."""
    ratios = tastes / np.maximum(-tastes[..., [base]].astype(float), 1e-300)
    drawn = np.broadcast_to(resampled_weights(weights, len(tastes))[..., None], tastes.shape)
    medians = np.quantile(ratios, 0.5, axis=1, weights=drawn, method="inverted_cdf")
    table = pl.DataFrame({"term": list(terms)} | posterior_columns("willingness_to_pay", medians, level))
    put_off = np.mean((tastes[..., base] < 0) @ weights)
    if put_off < _PUT_OFF or np.abs(medians).max() > 1e100:
        warnings.warn(
            f"There is no willingness to pay: a higher {terms[base]!r} puts off only {put_off:.0%} of the people. "
            f"If it should put off all, pass `decreasing={terms[base]!r}`.",
            stacklevel=3,
        )
        table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in table.columns[1:])
    return table.filter(pl.col("term") != terms[base])


def ratio_columns(
    values: Floats, covariance: Floats, degrees: Floats | None, base: int, level: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return −values / values[base], with standard errors by the delta method, and Fieller's lower and upper bounds.

    Those hold each r at which value + r · values[base] cannot be told from 0, so they allow for an unsure base.
    """
    variance = covariance.diagonal()
    shared = covariance[base]
    ratio = -values / values[base]
    spread = variance + 2 * ratio * shared + ratio**2 * variance[base]
    errors = np.sqrt(np.maximum(spread, 0)) / abs(values[base])

    # The bounds are the roots of a · r² + 2 b · r + c.
    square = critical_value(level, None if degrees is None else np.minimum(degrees, degrees[base])) ** 2
    a = values[base] ** 2 - square * variance[base]
    b = values * values[base] - square * shared
    c = values**2 - square * variance
    root = np.sqrt(np.maximum(b**2 - a * c, 0))
    lower = np.divide(-b - root, a, out=np.full(len(values), -np.inf), where=a > 0)
    upper = np.divide(-b + root, a, out=np.full(len(values), np.inf), where=a > 0)
    return ratio, errors, lower, upper
