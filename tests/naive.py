"""Slow, plain versions that list every arc. The fast paths are checked against these."""

import warnings
from collections import defaultdict
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import stats

from preflearn import Preferences, Threshold
from preflearn.losses import Hinge, Logistic, Loss

MAPPINGS = ["disagreement", "domination", "dominated", "identity"]
CONVEX_LOSSES = {
    "hinge": lambda margin: cp.pos(1 - margin),
    "squared_hinge": lambda margin: cp.square(cp.pos(1 - margin)),
    "logistic": lambda margin: cp.logistic(-margin),
    "exponential": lambda margin: cp.exp(-margin),
}


class Huber(Loss):
    def value(self, margin):
        shortfall = np.maximum(1 - margin, 0)
        return np.where(shortfall < 1, shortfall**2 / 2, shortfall - 0.5)

    def derivative(self, margin):
        return -np.clip(1 - margin, 0, 1)


class KinkedCurve(Loss):
    def value(self, margin):
        return Logistic().value(margin) + Hinge().value(margin)

    def derivative(self, margin):
        return Logistic().derivative(margin) + Hinge().derivative(margin)


class Arc(NamedTuple):
    winner: object
    loser: object
    supervision: object = 0
    cost: float = 1.0
    margin: float = 1.0


def grade_arcs(y, groups):
    rows = range(len(y))
    return [Arc(i, j, groups[i]) for i in rows for j in rows if groups[i] == groups[j] and y[i] > y[j]]


def graphs_of(arcs, mapping):
    graphs = defaultdict(list)
    for number, arc in enumerate(arcs):
        anchor = {"disagreement": number, "domination": arc.winner, "dominated": arc.loser, "identity": 0}
        graphs[arc.supervision, anchor[mapping]].append(arc)
    return list(graphs.values())


def lead(arc, scores, thresholds=()):
    def value(node):
        return thresholds[node.index] if isinstance(node, Threshold) else scores[node]

    return value(arc.winner) - value(arc.loser)


def true_cost(graphs, scores, thresholds=()):
    return sum(max(arc.cost * (lead(arc, scores, thresholds) <= 0) for arc in graph) for graph in graphs)


def risk(graphs, loss, scores, thresholds=()):
    def arc_loss(arc):
        return arc.cost * loss.value(np.array([lead(arc, scores, thresholds) - arc.margin + 1]))[0]

    return sum(max(map(arc_loss, graph)) for graph in graphs)


def as_preferences(arcs, mapping, n_labels=None):
    return Preferences.from_arcs(
        [arc[:2] for arc in arcs],
        graphs=[arc.supervision for arc in arcs],
        cost=[arc.cost for arc in arcs],
        margin=[arc.margin for arc in arcs],
        n_labels=n_labels,
    ).mapped(mapping)


def random_arcs(rng, n_rows, n_arcs, n_labels=1, n_thresholds=0):
    """Arcs with all that one can have: labels, thresholds, costs, margins, repeats and cycles."""
    nodes = [(row, label) if n_labels > 1 else row for row in range(n_rows) for label in range(n_labels)]
    arcs = []
    for number in range(n_arcs):
        ends = [nodes[i] for i in rng.choice(len(nodes), 2, replace=False)]
        if number < 6 * n_thresholds:  # Each threshold gets arcs from both sides.
            ends[number // n_thresholds % 2] = Threshold(number % n_thresholds)
        arcs.append(Arc(*ends, int(rng.integers(n_arcs // 3)), rng.uniform(0.5, 2), rng.uniform(0.2, 1.5)))
    return arcs


def optimum(X, graphs, loss, C, n_labels=1, n_thresholds=0, intercepts=False, coding=None, scales=1, units=1):
    """Solve the training problem with cvxpy; return its objective and a row of weights per label.

    With `units`, the features are X times those.
    """
    coding = np.eye(n_labels) if coding is None else coding
    weights, thresholds = cp.Variable((X.shape[1], coding.shape[1])), cp.Variable(max(n_thresholds, 1))
    units = np.broadcast_to(units, X.shape[1])
    scores = (X * np.minimum(units, 1)) @ weights @ coding.T
    if intercepts:
        scores = scores + np.ones((len(X), 1)) @ cp.Variable((1, n_labels))
    values = cp.hstack([cp.vec(scores, order="C"), thresholds])

    def position(node):
        if isinstance(node, Threshold):
            return len(X) * n_labels + node.index
        return node[0] * n_labels + node[1] if isinstance(node, tuple) else node

    arcs = [arc for graph in graphs for arc in graph]
    owner = [number for number, graph in enumerate(graphs) for _ in graph]
    leads = values[[position(arc.winner) for arc in arcs]] - values[[position(arc.loser) for arc in arcs]]
    margins, costs = leads - np.array([arc.margin for arc in arcs]) + 1, np.array([arc.cost for arc in arcs])
    slack = cp.Variable(len(graphs))
    if loss == "softmax":  # slack / c ≥ log(1 + Σ cost / c · exp(−margin)), with both sides exponentiated.
        scale, in_graph = np.array([max(arc.cost for arc in graph) for graph in graphs]), np.eye(len(graphs))[:, owner]
        level = cp.multiply(slack, 1 / scale)
        constraints = [cp.exp(-level) + in_graph * costs / scale[owner] @ cp.exp(-margins - level[owner]) <= 1]
    else:
        constraints = [slack[owner] >= cp.multiply(costs, CONVEX_LOSSES.get(loss, loss)(margins))]
    constraints += [thresholds[i] >= thresholds[i - 1] for i in range(n_thresholds) if i % (n_thresholds // scales)]
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(np.diag(1 / np.maximum(units, 1)) @ weights) / 2 + C * cp.sum(slack)), constraints
    )
    for step in (0.99, 0.9, 0.7):  # Which problems stall just short of the tolerance depends on the processor.
        with warnings.catch_warnings(action="ignore"):
            problem.solve(cp.CLARABEL, tol_gap_abs=1e-7, tol_gap_rel=1e-7, tol_feas=1e-7, max_step_fraction=step)
        if problem.status == cp.OPTIMAL:
            break
    assert problem.status == cp.OPTIMAL
    return problem.value, (weights.value @ coding.T).T.squeeze()


def assert_certified(model, best):
    """The objective is no better than the optimum, and no worse than its stated gap allows."""
    assert model.duality_gap_ <= model.tol
    assert best * (1 - 1e-6) <= model.objective_
    assert model.objective_ * (1 - model.duality_gap_) <= best * (1 + 1e-6)


def textbook_posterior(K, A, noise):
    A, f = A / (np.sqrt(2) * noise), np.zeros(len(K))
    for _ in range(50):
        ratio = stats.norm.pdf(A @ f) / stats.norm.cdf(A @ f)
        hessian, beta = A.T * (ratio * (ratio + A @ f)) @ A, A.T @ ratio
        f = K @ np.linalg.solve(np.eye(len(K)) + hessian @ K, hessian @ f + beta)
    evidence = stats.norm.logcdf(A @ f).sum() - f @ beta / 2 - np.linalg.slogdet(np.eye(len(K)) + K @ hessian)[1] / 2
    return beta, np.linalg.solve(np.eye(len(K)) + hessian @ K, hessian), evidence
