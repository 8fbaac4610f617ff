"""What every margin machine shares: its parameters, its fit and its scores."""

import sys
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.errors import InputError
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.progress import watching
from preflearn._utils.sample import Sample
from preflearn._utils.threads import thread_count
from preflearn._utils.types import Floats, Matrix, MatrixLike
from preflearn.distributed import Partitions, by_partition, is_partitioned
from preflearn.estimators._cluster import prepare_on_cluster
from preflearn.estimators._streaming import learn_chunk
from preflearn.estimators._training import Training
from preflearn.losses import NAMED_LOSSES, Loss, resolve_loss
from preflearn.preferences import MAPPING_NAMES, Preferences, training_blocks
from preflearn.scorers import Kernel, KernelFactor, KernelFunction, scale_gamma
from preflearn.solvers import SOLVERS, LabelModel, Parameters, Solution, Solver, is_surely_finite
from preflearn.targets import Groups

SHARED_DOCS = """\
    loss : str or Loss
        "hinge", "squared_hinge", "logistic", "exponential", "sigmoid", "perceptron", or an object from
        `preflearn.losses`, your own subclasses of `Loss` included.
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
        "online" is approximate and has no gap. `partial_fit` and the perceptron loss always use it.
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
class MarginMachine(Estimator):
    """A task says how to build `Preferences` from its targets, and how to read the scores."""

    loss: str | Loss = "hinge"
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
        "loss": [StrOptions(set(NAMED_LOSSES)), Loss],
        "C": [Interval(Real, 0, None, closed="neither")],
        "mapping": [StrOptions(set(MAPPING_NAMES)), None],
        "kernel": [StrOptions({"linear", "rbf", "poly", "precomputed"}), callable],
        "gamma": [StrOptions({"scale"}), Interval(Real, 0, None, closed="neither")],
        "degree": [Interval(Integral, 1, None, closed="left")],
        "coef0": [Interval(Real, 0, None, closed="left")],
        "n_components": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "solver": [StrOptions(set(SOLVERS))],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _shared_docs: ClassVar[str] = SHARED_DOCS
    _fits_on_cluster: ClassVar[bool] = False
    _calibrates: ClassVar[bool] = False
    """Whether `_train` needs rows, even on a cluster."""
    _sees_partition = False

    def _supervise(self, X: MatrixLike, y: Any, **options: Any) -> tuple[Matrix, Preferences]:
        """Check the arguments of `fit`, and return the features and the preferences."""
        raise NotImplementedError

    def _groups_of(self, sample: Sample) -> Groups | None:
        """Return the groups whose rows must lie in one partition, if rows are compared with each other."""
        return None

    def _survey(self, sample: Sample) -> Any:
        """Return what one partition says about all of them."""

    def _settle(self, surveys: list[Any]) -> None:
        """From all surveys, set the attributes that `_supervise` must find on every partition."""

    def _label_model(self, n_labels: int) -> LabelModel:
        return LabelModel()

    def _train(self, training: Training, start: Solution | None, X: MatrixLike, y: Any, **options: Any) -> Solution:
        """Solve, and fit whatever else the task needs to read its scores."""
        return self._solve(training, start)

    def _prepare_to_score(self, X: MatrixLike, y: Any) -> None:
        """While tuning, which calls `_solve` alone, make up on held-out rows for the rest of `_train`."""

    def _adjust(self, parameters: Parameters) -> Parameters:
        """Bring the fitted parameters into the form that the task shows."""
        return parameters

    def _fit(self, X: MatrixLike, y: Any, **options: Any) -> Self:
        start = getattr(self, "_warm", None) if self.warm_start else None
        progress = watching(_print_progress) if self.verbose else nullcontext()
        with self._fitting(X if isinstance(X, Partitions) else y), progress:
            if not (self._fits_on_cluster and is_partitioned(X)):
                training = self._prepare(X, y, **options)
            else:
                training, sample = prepare_on_cluster(self, X, y, options)
                X, y, options = sample.X, sample.y, sample.options
            solution = self._train(training, start, X, y, **options)
        if self.warm_start:
            self._warm = solution
        training.warn_about(solution, self.C, self.tol)
        return self

    def _partial_fit(self, X: MatrixLike, y: Any, **options: Any) -> Self:
        with self._fitting(y, afresh=False):
            before = dict(vars(self))
            learn_chunk(self, X, y, options)
            self._after_chunk(before)
        return self

    def _after_chunk(self, before: dict[str, Any]) -> None:
        """Keep what `_train` fits besides the scores in step with them, given the attributes before the chunk."""

    @property
    def _sees_all_rows(self) -> bool:
        return not (self._sees_partition or hasattr(self, "online_state_"))

    def _prepare(self, X: MatrixLike, y: Any, **options: Any) -> Training:
        loss = resolve_loss(self.loss)
        X, preferences = self._supervise(X, y, **options)
        blocks = training_blocks(self._mapped(preferences), X.shape[0])
        factor = None if self.kernel == "linear" else self._factor_kernel(X, blocks.cost_per_row(X.shape[0]))
        self.total_cost_ = blocks.total_cost()
        return Training.of(X, factor, blocks, loss, self._label_model(blocks.n_labels), thread_count(self.n_jobs))

    def _mapped(self, preferences: Preferences) -> Preferences:
        return preferences if self.mapping is None else preferences.mapped(self.mapping)

    def _factor_kernel(self, X: Matrix, row_costs: Floats) -> KernelFactor:
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        self.gamma_ = scale_gamma(X) if isinstance(self.gamma, str) else float(self.gamma)
        factor = KernelFactor.of(self._kernel, X, row_costs, self.n_components, check_random_state(self.random_state))
        self.support_ = factor.support
        self.support_vectors_ = X[factor.support] if self.kernel != "precomputed" else np.empty((0, 0))
        return factor

    def _solve(self, training: Training, start: Solution | None, tol: float | None = None) -> Solution:
        rng = check_random_state(self.random_state)
        solver = Solver(training.solver or self.solver, tol or self.tol, self.max_iter, rng, training.open_oracle)
        solution = solver.solve(training.problem, float(self.C), start)
        self._adopt(training, solution)
        return solution

    def _adopt(self, training: Training, solution: Solution) -> None:
        weights, intercepts, self.thresholds_ = self._adjust(training.parameters(solution))
        is_single = weights.shape[1] == 1
        coefficients = np.ascontiguousarray(weights[:, 0] if is_single else weights.T)
        setattr(self, "coef_" if training.factor is None else "dual_coef_", coefficients)
        self.intercept_ = float(intercepts[0]) if is_single else intercepts
        self.objective_: float | None = solution.objective
        self.duality_gap_, self.n_iter_ = solution.gap, solution.n_iter

    @property
    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self.gamma_, self.degree, self.coef0)

    def _check_features(self, X: MatrixLike, *, reset: bool) -> Matrix:
        X = validate_data(
            self,
            X,
            reset=reset and not hasattr(self, "intercept_"),
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
        )
        if not is_surely_finite(X, thread_count(self.n_jobs)):
            assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            X.check_format()  # The compiled loops trust the indices.
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
        return X

    def _scores(self, X: MatrixLike) -> Floats:
        """Return scores of shape (n_rows,) or (n_rows, n_labels), in float64 and without numba."""
        return np.asarray(self._scores_by_partition(X))

    @by_partition
    def _scores_by_partition(self, X: MatrixLike) -> Floats:
        check_is_fitted(self)
        X = self._check_features(X, reset=False)
        if hasattr(self, "dual_coef_"):
            scores = self._kernel.scores(X, self.support_, self.support_vectors_, self.dual_coef_.T)
        elif X.dtype == np.float64 or sparse.issparse(X):
            scores = X @ self.coef_.T
        else:
            scores = np.concatenate([part @ self.coef_.T for part in np.array_split(X, 1 + (X.size >> 20))])
        return scores + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.target_tags.required = True
        return tags


def _print_progress(activity: str, done: float, detail: str) -> None:
    print(f"{activity} {done:4.0%} {detail}", file=sys.stderr)
