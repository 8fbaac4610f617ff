"""Estimates as the tables that journals print."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr, ndtri

from preflearn._utils.checks import check_level
from preflearn._utils.types import Floats

if TYPE_CHECKING:
    import polars as pl


def wald_table(terms: Sequence[str], name: str, values: Floats, errors: Floats, level: float) -> "pl.DataFrame":
    import polars as pl

    check_level(level)
    margin = ndtri((1 + level) / 2) * errors
    z = np.divide(values, errors, out=np.zeros(len(values)), where=errors > 0)
    columns = {"standard_error": errors, "p": 2 * ndtr(-np.abs(z)), "lower": values - margin, "upper": values + margin}
    return pl.DataFrame({"term": list(terms), name: values} | columns)
