"""Using a `BradleyTerry` fit on games that it has not seen."""

import warnings

import numpy as np

from preflearn._utils.errors import InputError, some_names
from preflearn._utils.types import Array, Floats
from preflearn.consensus._boards import as_covariates
from preflearn.consensus._bradley_terry import BradleyTerry
from preflearn.consensus._games import TIE, outcome_chances


def outcome_proba(model: BradleyTerry, pairs: Array, covariates: Floats | None) -> Floats:
    """Return the first side's chances to win, tie and lose. An unknown item counts as an average one."""
    games, theta = model._fitted_games()
    score_of = dict(zip(model.items_.tolist(), model.scores_, strict=True))
    if unknown := [name for name in dict.fromkeys(pairs.flat) if name not in score_of]:
        warnings.warn(f"In no game so far, and so rated as average: {some_names(unknown)}.", stacklevel=2)
    scores = np.array([score_of.get(name, 0.0) for name in pairs.flat]).reshape(-1, 2)
    log_odds = scores[:, 0] - scores[:, 1] + (0 if covariates is None else covariates @ model.coef_)
    balance, tie = outcome_chances(log_odds, theta[-1] if games.models_ties else None)
    if not games.models_ties:
        # Half wins fix the expected result alone. Ties get their share so far, in proportion to p(1 − p).
        closeness = games.counts.sum(axis=0) @ (1 - games.chances(theta)[0] ** 2)
        tie = np.minimum(games.counts[TIE].sum() / closeness * (1 - balance**2), 1 - np.abs(balance))
    return np.maximum(np.column_stack([(1 + balance - tie) / 2, tie, (1 - balance - tie) / 2]), 0)


def with_games(
    model: BradleyTerry, pairs: Array, outcome: Floats, weight: Floats | None, covariates: Floats | None
) -> tuple[Array, Floats, Floats, Floats]:
    """Return the arguments of a fit to the model's own games and these."""
    games, values = model._fitted_games()[0], as_covariates(covariates, len(pairs))
    if games.clusters is not None or values.shape[1] != len(model.coef_):
        raise InputError("This model has clusters or covariates that new games cannot join. Fit all the games anew.")
    kinds, rows = np.nonzero(games.counts)
    own_pairs = model.items_[np.column_stack([games.first[rows], games.second[rows]])]
    return (
        np.concatenate([own_pairs.astype(object), pairs]),
        np.append(1 - kinds / 2, outcome),
        np.append(games.counts[kinds, rows], np.ones(len(pairs)) if weight is None else weight),
        np.concatenate([games.covariates[rows], values]),
    )
