"""A fit on a cluster that also scores some rows by a model that has not seen them."""

from dataclasses import replace
from typing import Any

import numpy as np

from preflearn._utils.types import Mask
from preflearn.distributed import Supervised
from preflearn.losses import Loss
from preflearn.scorers._scorer import Fit, HeldOut, Scorer


def fit_holding_out(scorer: Scorer, data: Supervised, loss: Loss, start: Any, held_out: Mask | None) -> Fit:
    """`held_out` flags some of the spaced rows. The fit to all the rows starts from that to the others."""
    if held_out is None or data.spaced_rows is None:
        return scorer.fit_on_cluster(data, loss, start)
    trial = scorer.fit_on_cluster(data.without(data.spaced_numbers[held_out]), loss, start)
    fit, rows = scorer.fit_on_cluster(data, loss, trial.start), np.flatnonzero(held_out)
    scores = trial.scorer.scores(data.spaced_rows.X[rows]) - trial.scorer.thresholds[0] + fit.scorer.thresholds[0]
    return replace(fit, held_out=HeldOut(rows, scores))
