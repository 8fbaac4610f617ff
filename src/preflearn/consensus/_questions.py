"""Which games would tell most about the scores."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.consensus._prior import attenuation

_MAX_CANDIDATES = 500


def informative_pairs(scores: Floats, information: Matrix, n_new: int, alpha: float, n: int) -> Ints:
    """Choose greedily by variance of the lead times variance of the result, as if each chosen game had been played.

    `n_new` items without games follow the others. Pairs that have met come only when no other is left. Apart from
    that, no item plays twice before all candidates have played once.
    """
    precision = sparse.block_diag([information, sparse.csr_array((n_new, n_new))], format="csr")
    kept = np.sort(np.argsort(precision.diagonal(), kind="stable")[:_MAX_CANDIDATES])
    among_kept = precision[kept][:, kept].toarray()
    covariance = np.linalg.inv(among_kept + alpha * np.eye(len(kept)))
    first, second = np.triu_indices(len(kept), 1)
    met = np.flatnonzero(among_kept[first, second])  # Only a game between two items links them in the information.
    means = np.append(scores, np.zeros(n_new))[kept]
    lead = means[first] - means[second]
    chosen = np.zeros(0, dtype=np.int64)
    turns = np.zeros(len(kept))
    for _ in range(min(n, len(first))):
        own = covariance.diagonal()
        variance = own[first] + own[second] - 2 * covariance[first, second]
        chance = expit(lead * attenuation(variance))
        curvature = chance * (1 - chance)
        load = turns[first] + turns[second]
        load[chosen] = np.inf
        if len(chosen) + len(met) < len(first):
            load[met] = np.inf
        best = int(np.argmax(np.where(load == load.min(), curvature * variance, -np.inf)))
        chosen = np.append(chosen, best)
        turns[[first[best], second[best]]] += 1
        link = covariance[first[best]] - covariance[second[best]]
        covariance -= np.outer(link, link) * (curvature[best] / (1 + curvature[best] * variance[best]))
    pairs = kept[np.column_stack([first[chosen], second[chosen]])]
    return np.where(lead[chosen, None] >= 0, pairs, pairs[:, ::-1])
