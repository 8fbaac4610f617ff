"""How much less groups tell where they share ids, as races do that have some horses in common."""

import numpy as np
from scipy import sparse

from preflearn._utils.types import Floats

_MOST_LINKS = 5_000_000


def design_effect(influences: Floats, members: sparse.csr_array) -> float:
    """Return the factor by which shared ids raise the variance of the influences' sum.

    `members` has a row per group and a column per id. Two groups are taken to correlate in proportion to the share of
    ids that they have in common. That proportion is fitted, which is steadier than a sandwich over the many pairs.
    """
    members = sparse.csr_array(members > 0, dtype=float)
    members = sparse.diags_array(np.maximum(members.sum(axis=1), 1) ** -0.5) @ members
    n_others = (np.sum(members.sum(axis=0) ** 2) - members.power(2).sum()) / len(influences)
    n_links = np.sum(np.bincount(members.indices) ** 2.0)
    step = int(np.sqrt(n_links / _MOST_LINKS)) + 1
    return 1 + n_others * _correlation(influences[::step], members[::step])


def _correlation(influences: Floats, members: sparse.csr_array) -> float:
    """Regress the products of two groups' influences on their overlap. The intercept takes up the centring."""
    overlaps = sparse.triu(members @ members.T, 1, "coo")
    if not overlaps.nnz or not influences.any():
        return 0.0
    n_pairs = len(influences) * (len(influences) - 1) / 2
    spread = np.sum(overlaps.data**2) - overlaps.sum() ** 2 / n_pairs
    mean_product = (influences.sum() ** 2 - np.sum(influences**2)) / 2 / n_pairs
    covariance = overlaps.data @ (influences[overlaps.row] * influences[overlaps.col] - mean_product)
    return float(np.clip(covariance / spread / np.mean(influences**2), 0, 1)) if spread > 1e-9 else 0.0
