"""The parameters that all margin machines share."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn.losses import NAMED_LOSSES, Loss
from preflearn.preferences import MAPPING_NAMES
from preflearn.scorers import Scorer

if TYPE_CHECKING:
    from preflearn.scorers import KernelFunction

SHARED_DOCS = """\
    loss : str or Loss
        "hinge", "squared_hinge", "logistic", "softmax", "exponential", "sigmoid", "perceptron", or an object from
        `preflearn.losses`, your own subclasses of `Loss` included. "auto" is the hinge, but trees need a smooth loss:
        they get softmax for classes, the squared hinge for values, and otherwise the logistic.
    scorer : "trees" or Trees, optional
        The kind of model. By default it is linear, or follows `kernel`; only those take C and the settings of kernels,
        solvers and codings.
    C : float, default=1.0
        The objective is ½‖w‖² + C · Σ over graphs of the largest cost · loss(margin) in the graph.
    mapping : str
        How arcs form graphs: "disagreement", "domination", "dominated" or "identity". See
        `Preferences.mapped`.
    kernel : str or callable, default="linear"
        "linear", "rbf", "poly", "precomputed", or a function of two matrices of rows.
    gamma : float or "scale", default="scale"
        For "rbf" and "poly". "scale" is 1 / (the sum of the features' variances).
    degree : int, default=3
        The "poly" kernel is (gamma · x·y + coef0) ** degree.
    coef0 : float, default=1.0
        See `degree`.
    n_components : int or "auto", default="auto"
        The most support rows of a kernel. "auto" is exact up to 2,500 rows, and samples 1,000 beyond
        that, or fewer where their features would exceed 2 GiB.
    solver : "auto", "newton", "dual" or "online", default="auto"
        "online" is approximate and has no duality gap. `partial_fit` and the perceptron loss always use it.
    tol : float, default=1e-3
        The relative duality gap to stop at.
    max_iter : int, default=300
        The most Newton steps, or renewals of the dual solver's working set.
    warm_start : bool, default=False
        Start from the previous fit.
    n_jobs : int, optional
        Threads, among which the newton solver shares out the groups. -1 uses all cores.
    random_state : int, RandomState or None, default=0
        Seeds the dual solver's order and a kernel's sample of rows.
    verbose : bool, default=False
        Print each iteration to standard error.

    Attributes
    ----------
    scorer_ : the fitted scorer
        It holds the next four entries, as far as its kind has them.
    coef_ : array of shape (n_features,), or (n_labels, n_features)
        The weights, for the linear kernel.
    support_, support_vectors_, dual_coef_ : arrays
        For other kernels: the support rows' numbers, the rows, and one coefficient each (per label).
    intercept_ : float, or array of shape (n_labels,)
        Added to the scores; 0 where the task has none.
    thresholds_ : array
        In increasing order.
    objective_ : float or None
        None after `partial_fit`, which does not see all the data.
    duality_gap_ : float or None
        `objective_` is within this share of the optimum. None for a loss that is not convex.
    n_iter_ : int
        The solver's iterations, or the number of online passes."""


@dataclass(kw_only=True, repr=False, eq=False)
class MarginParameters(Estimator):
    loss: str | Loss = "auto"
    scorer: Scorer | str | None = None
    C: float = 1.0
    mapping: str | None = "disagreement"
    kernel: str | KernelFunction = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    n_components: int | str = "auto"
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int = 300
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool = False

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "loss": [StrOptions({"auto", *NAMED_LOSSES}), Loss],
        "scorer": [StrOptions({"trees"}), Scorer, None],
        "C": [Interval(Real, 0, None, closed="neither")],
        "mapping": [StrOptions(set(MAPPING_NAMES)), None],
        "kernel": [StrOptions({"linear", "rbf", "poly", "precomputed"}), callable],
        "gamma": [StrOptions({"scale"}), Interval(Real, 0, None, closed="neither")],
        "degree": [Interval(Integral, 1, None, closed="left")],
        "coef0": [Interval(Real, 0, None, closed="left")],
        "n_components": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "solver": [StrOptions({"auto", "newton", "dual", "online"})],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _shared_docs: ClassVar[str] = SHARED_DOCS
