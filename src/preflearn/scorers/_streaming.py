"""`partial_fit`: carry weights from one chunk to the next. Nothing changes in place, so a failure can be undone."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from preflearn import solvers
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.preferences import Blocks
from preflearn.scorers._training import Training
from preflearn.scorers._weights import FittedWeights


def learn_chunk(training: Training, known: FittedWeights | None, C: float, rng: np.random.RandomState) -> FittedWeights:
    """Make one online pass."""
    problem, n_parameters = training.problem, training.problem.linear.n_parameters
    if known is None:
        state = solvers.OnlineState.starting(problem, np.zeros(n_parameters))
    else:
        state = known.online or solvers.OnlineState.starting(problem, _theta_of(known, training), known.total_cost)
    if len(state.theta) != n_parameters:
        raise InputError("The coding or the intercepts have changed since the last fit. Change them back, or call fit.")
    if not len(problem.blocks):  # A chunk with nothing to learn, such as a pool where nobody was selected, is ordinary.
        return replace(training.fitted(state.mean), online=None if known is None else known.online)
    state = solvers.Online(problem, rng).visit(state, 1 / C)[0]
    return replace(training.fitted(state.mean), online=state)


def on_known_nodes(blocks: Blocks, known: FittedWeights) -> Blocks:
    """Return a chunk's blocks with all the model's thresholds, of which it may mention only some."""
    n_labels, n_thresholds = np.size(known.intercept), known.thresholds.size
    if blocks.n_labels != n_labels or (blocks.n_thresholds > n_thresholds and blocks.learns_thresholds):
        raise InputError(
            f"This chunk has {blocks.n_labels} label(s) and {blocks.n_thresholds} threshold(s), but the model has "
            f"{n_labels} and {n_thresholds}. Give every chunk the same labels, or call fit."
        )
    return blocks if blocks.n_thresholds >= n_thresholds else blocks.with_thresholds(n_thresholds)


def _theta_of(known: FittedWeights, training: Training) -> Floats:
    linear, weights = training.problem.linear, training.basis.weights(known)
    if linear.coding is not None:
        weights = linalg.lstsq(linear.coding, weights.T, cond=1e-10)[0].T
    intercepts = np.atleast_1d(known.intercept)[: linear.n_intercepts]
    return linear.pack(solvers.Parameters(weights, intercepts, known.thresholds.ravel()))
