"""Estimates as the tables that journals print."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtr

from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Floats


def wald_table(
    terms: Sequence[str], values: Floats, errors: Floats, degrees: Floats | None, level: float
) -> pl.DataFrame:
    """Tests and intervals use Student's t with these degrees of freedom, or without them the normal distribution."""
    margin = critical_value(level, degrees) * errors
    distance = np.abs(np.divide(values, errors, out=np.zeros(len(values)), where=errors > 0))
    p = 2 * (ndtr(-distance) if degrees is None else stdtr(degrees, -distance))
    columns = {"coefficient": values, "standard_error": errors, "p": p}
    return pl.DataFrame({"term": list(terms)} | columns | {"lower": values - margin, "upper": values + margin})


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
