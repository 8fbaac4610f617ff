"""The single columns that say most about the targets."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.targets import Groups

_SAMPLED_ROWS = 20_000
_LIKELY = 2
_MOST_LABELS = 200
_MOST_COLUMNS = 1000


def likely_columns(sample: Sample, features: dict[str, list[int]], has_pairs: bool) -> list[str]:
    """Return the columns whose features account for most of the targets' variance, within groups if there are any.

    One far value may hide a number's worth, and its ranks hide what only its top says. So each way names some.
    `features` holds the places in X of each column's features.
    """
    if not 0 < len(features) <= _MOST_COLUMNS:
        return []
    targets = _net_wins(sample) if has_pairs else _as_numbers(_corrected(sample)[:_SAMPLED_ROWS])
    if targets is None:
        return []
    groups = sample.options.get("groups")
    lists = Groups.of(None if groups is None else groups[:_SAMPLED_ROWS], len(targets))
    targets = _centred(targets, lists)
    X = sample.X[: len(targets)]
    X = sparse.csc_array(X) if sparse.issparse(X) else X
    names = []
    for by_rank in (True, False):
        explained = {name: _explained(X[:, places], targets, lists, by_rank) for name, places in features.items()}
        names += sorted(explained, key=explained.__getitem__, reverse=True)[:_LIKELY]
    return list(dict.fromkeys(names))


def _corrected(sample: Sample) -> Matrix:
    """Counts of clicks say more of where a result was shown than of the result."""
    options = sample.options
    return sample.y / (options["impressions"] * options["propensities"]) if "propensities" in options else sample.y


def _explained(features: Matrix, targets: Floats, lists: Groups, by_rank: bool) -> float:
    """Return the sum of squares that the features explain one by one, less what as many of noise would."""
    features = features.toarray() if sparse.issparse(features) else features.copy()
    if by_rank:
        features[:, 0] = rankdata(features[:, 0])
    features = _centred(features, lists)
    sizes = np.sum(features**2, axis=0)
    varies = sizes > 1e-9
    explained = np.sum((targets.T @ features[:, varies]) ** 2 / sizes[varies])
    return float(explained - varies.sum() * np.sum(targets**2) / len(targets))


def _centred(values: Floats, lists: Groups) -> Floats:
    members = sparse.csr_array((np.ones(len(values)), (lists.codes, np.arange(len(values)))))
    return values - (members @ values / lists.sizes[:, None])[lists.codes]


def _as_numbers(y: Matrix) -> Floats | None:
    """Return a column per target or label, unless those are too many."""
    if sparse.issparse(y):
        return y.toarray() * 1.0 if y.shape[1] <= _MOST_LABELS else None
    cells = np.reshape(y, (len(y), -1))
    if cells.dtype.kind == "f":
        means = np.nansum(cells, axis=0) / np.maximum(np.sum(~np.isnan(cells), axis=0), 1)
        return np.where(np.isnan(cells), means, cells)
    labels, codes = np.unique(cells[:, 0].astype(str), return_inverse=True)
    return np.eye(len(labels))[codes] if len(labels) <= _MOST_LABELS else None


def _net_wins(sample: Sample) -> Floats:
    pairs: Ints = sample.y
    leads = sample.options["outcome"] - 0.5
    n_items = sample.X.shape[0]
    wins = np.bincount(pairs[:, 0], leads, n_items) - np.bincount(pairs[:, 1], leads, n_items)
    return (wins / np.maximum(np.bincount(pairs.ravel(), minlength=n_items), 1))[:_SAMPLED_ROWS, None]
