"""`partial_fit`: carry a margin machine's state from one chunk to the next."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils import check_random_state

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Matrix, MatrixLike
from preflearn.estimators._training import Training
from preflearn.losses import resolve_loss
from preflearn.preferences import Blocks, blocks_of
from preflearn.scorers import KernelFactor
from preflearn.solvers import Features, LinearMap, Online, OnlineState, Parameters, Problem, Solution


def learn_chunk(machine: Any, X: MatrixLike, y: Any, options: dict[str, Any]) -> None:
    """Make one online pass. Everything is replaced and nothing changed in place, so a failure can be undone."""
    if machine.kernel == "precomputed":
        raise InputError("partial_fit needs the kernel at new rows. Use a named or callable kernel, or fit.")
    is_fitted = hasattr(machine, "intercept_")
    if is_fitted and (machine.kernel == "linear") != hasattr(machine, "coef_"):
        raise InputError("The kernel has changed since the last fit. Change it back, or call fit.")
    state = machine.online_state_ = dict(getattr(machine, "online_state_", {}))
    X, preferences = machine._supervise(X, y, **options)
    blocks = blocks_of(machine._mapped(preferences), X.shape[0], "X")
    if is_fitted:
        blocks = _on_known_nodes(machine, blocks)
    factor = None if machine.kernel == "linear" else _fixed_feature_map(machine, X, state, is_fitted)
    features = Features(X if factor is None else factor.features)
    linear = LinearMap(features, blocks.n_labels, blocks.follows, machine._label_model(blocks.n_labels))
    problem = Problem(linear, blocks, resolve_loss(machine.loss))
    cost_seen = getattr(machine, "total_cost_", 0.0)

    if "experience" in state:
        experience = OnlineState(**state["experience"])
    else:
        theta = _fitted_theta(machine, linear, factor) if is_fitted else np.zeros(linear.n_parameters)
        experience = OnlineState.starting(problem, theta, cost_seen)
    if len(experience.theta) != linear.n_parameters:
        raise InputError("The coding or the intercepts have changed since the last fit. Change them back, or call fit.")
    if len(blocks):  # A chunk with nothing to learn, such as a pool where nobody was selected, is ordinary.
        experience = Online(problem, check_random_state(machine.random_state)).visit(experience, 1 / machine.C)[0]
        state["experience"] = asdict(experience)
    n_iter = getattr(machine, "n_iter_", 0) + 1
    machine._adopt(Training(problem, factor, None), Solution(experience.mean, np.nan, None, n_iter, True))
    machine.objective_, machine.total_cost_ = None, cost_seen + blocks.total_cost()


def _on_known_nodes(machine: Any, blocks: Blocks) -> Blocks:
    n_labels, n_thresholds = np.size(machine.intercept_), machine.thresholds_.size
    if blocks.n_labels != n_labels or (
        blocks.n_thresholds > n_thresholds and machine._label_model(n_labels).learns_thresholds
    ):
        raise InputError(
            f"This chunk has {blocks.n_labels} label(s) and {blocks.n_thresholds} threshold(s), but the model has "
            f"{n_labels} and {n_thresholds}. Give every chunk the same labels, or call fit."
        )
    return blocks if blocks.n_thresholds >= n_thresholds else blocks.with_thresholds(n_thresholds)


def _fixed_feature_map(machine: Any, X: Matrix, state: dict[str, Any], is_fitted: bool) -> KernelFactor:
    """The support of the first chunk, or of the batch fit, serves for all later rows."""
    if not is_fitted:
        machine._factor_kernel(X, np.ones(X.shape[0]))
    kernel, support, vectors = machine._kernel, machine.support_, machine.support_vectors_
    if "cholesky" not in state:
        gram = kernel.between(vectors, support, vectors)
        state["cholesky"] = linalg.cholesky(gram + 1e-9 * gram.diagonal().max() * np.eye(len(gram)), lower=True)
    features = linalg.solve_triangular(state["cholesky"], kernel.between(X, support, vectors).T, lower=True).T
    return KernelFactor(features, support, state["cholesky"])


def _fitted_theta(machine: Any, linear: LinearMap, factor: KernelFactor | None) -> Floats:
    weights = (
        np.atleast_2d(machine.coef_).T if factor is None else factor.cholesky.T @ np.atleast_2d(machine.dual_coef_).T
    )
    if linear.coding is not None:
        weights = linalg.lstsq(linear.coding, weights.T, cond=1e-10)[0].T
    intercepts = np.atleast_1d(machine.intercept_ - getattr(machine, "level_", 0.0))[: linear.n_intercepts]
    return linear.pack(Parameters(weights, intercepts, machine.thresholds_.ravel()))
