"""A ranking of the same labels for each row."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints
from preflearn.metrics import kendall_tau
from preflearn.preferences import Preferences, training_blocks
from preflearn.targets import check_label_sets, check_ranks, ranks_from_scores
from preflearn.tasks._task import Readout, Targets, Task


class LabelRankingTask(Task):
    """y holds ranks, label sets, partial orders or `Preferences`."""

    may_gather: ClassVar = False

    def preferences(self, y: Any, targets: Targets, **options: Any) -> Preferences:
        weight = options.get("sample_weight")
        if isinstance(y, Preferences):
            if weight is not None:
                raise InputError(
                    "sample_weight does not apply to ready-made Preferences. Pass it where they are built."
                )
            return y
        if not sparse.issparse(y) and np.asarray(y).ndim == 3:
            return Preferences.from_partial_orders(y, sample_weight=weight)
        build = Preferences.from_label_sets if is_label_sets(y) else Preferences.from_label_ranks
        return build(y, sample_weight=weight)

    def predict(self, scores: Floats, thresholds: Floats, targets: Targets, readout: Readout) -> Ints:
        return ranks_from_scores(scores)


def is_label_sets(Y: Any) -> bool:
    return sparse.issparse(Y) or np.asarray(Y).dtype == bool


def sets_as_ranks(Y: Any) -> Floats:
    return 2.0 - check_label_sets(Y).toarray()


def as_ranks(Y: Any, n_rows: int) -> Floats:
    """Return ranks or label sets as ranks, for the estimators that take no other form."""
    ranks = sets_as_ranks(Y) if is_label_sets(Y) else check_ranks(Y)
    training_blocks(Preferences.from_label_ranks(ranks), n_rows)
    return ranks


def label_ranking_score(Y: Any, predicted: Ints, sample_weight: ArrayLike | None) -> float:
    if isinstance(Y, Preferences):
        arcs = Y.mapped("disagreement")
        return 1 - 2 * arcs.cost(-predicted) / arcs.cost(np.zeros(predicted.shape))
    if np.ndim(Y) == 3:
        return label_ranking_score(Preferences.from_partial_orders(Y, sample_weight=sample_weight), predicted, None)
    return kendall_tau(sets_as_ranks(Y) if is_label_sets(Y) else Y, predicted, sample_weight=sample_weight)
