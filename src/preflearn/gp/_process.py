"""What the Gaussian-process estimators share: parameters, the fit, and the posterior at new rows."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.cluster import kmeans_plusplus
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.errors import InputError
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.gp._evidence import maximise_evidence
from preflearn.gp._laplace import Laplace
from preflearn.gp._likelihood import Likelihood
from preflearn.gp._prior import PriorFactor, whiten
from preflearn.preferences import Preferences, training_blocks
from preflearn.tasks import Task

EXACT_SCORES = 3000
_INDUCING = 500
_INDUCING_SCORES = 1500
_FEWEST_INDUCING = 20
_MAX_SCORES = 20_000
_ROWS_FOR_KERNEL = 10_000
_VALUES_AT_ONCE = 1 << 22
_MAX_DENSE_VALUES = 1 << 28

GP_DOCS = """\
    kernel : a kernel of `sklearn.gaussian_process.kernels`, optional
        By default ConstantKernel() * RBF().
    noise : float, default=1.0
        The deviation σ of the noise on each utility, so that a beats b with probability
        Φ((f(a) − f(b)) / (√2 σ)). Only its ratio to the kernel's amplitude matters, so it is not learned.
    optimizer : "fmin_l_bfgs_b" or None, default="fmin_l_bfgs_b"
        Learn the kernel's hyperparameters by maximising the evidence, or keep them fixed.
    ard : bool, default=False
        Give the default kernel one length scale per feature.
    standardize : bool or "auto", default="auto"
        Bring the features to mean 0 and deviation 1. "auto" does so for the default kernel only.
    n_inducing : int or "auto", default="auto"
        The number of inducing points. "auto" is exact up to 3,000 compared rows × labels, and beyond that
        takes 500, or 1,500 / n_labels if that is fewer. Memory is then linear in the rows and arcs, and the
        hyperparameters are learned on the arcs of 10,000 rows.
    random_state : int, RandomState or None, default=0
        Seeds the choice of inducing points.

    Attributes
    ----------
    kernel_ : Kernel
        It applies to (X − mean_) / scale_.
    log_evidence_ : float
        Laplace's approximation of the log marginal likelihood.
    support_vectors_, cholesky_, mode_, covariance_ : arrays
        The utilities at the support are cholesky_ @ u, where u is normal with this mean and covariance."""


class Compared(NamedTuple):
    """The rows of a fit that take part in an arc."""

    numbers: Ints
    rows: Floats
    """Their features, as the kernel sees them."""
    likelihood: Likelihood
    is_exact: bool
    """Whether they are the support."""


@dataclass(kw_only=True, repr=False, eq=False)
class PreferenceProcess(Estimator):
    """An independent Gaussian process per label, with one kernel, seen through probit comparisons."""

    kernel: Kernel | None = field(default=None, kw_only=False)
    noise: float = 1.0
    optimizer: str | None = "fmin_l_bfgs_b"
    ard: bool = False
    standardize: bool | str = "auto"
    n_inducing: int | str = "auto"
    random_state: int | np.random.RandomState | None = 0

    _shared_docs: ClassVar[str] = GP_DOCS
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [Kernel, None],
        "noise": [Interval(Real, 1e-100, 1e100, closed="both")],
        "optimizer": [StrOptions({"fmin_l_bfgs_b"}), None],
        "ard": ["boolean"],
        "standardize": ["boolean", StrOptions({"auto"})],
        "n_inducing": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def _fit(self, X: MatrixLike, task: Task, y: Any, **options: Any) -> Any:
        targets = task.merge([task.describe(y, **options)])
        self._fit_posterior(X, task.preferences(y, targets, **options))
        return targets

    def _fit_posterior(self, X: MatrixLike, preferences: Preferences) -> Compared:
        if self.ard and self.kernel is not None:
            raise InputError("ard=True applies to the default kernel. Give your own kernel a length scale per feature.")
        rows = self._dense(X, reset=True)
        blocks = training_blocks(preferences, len(rows))
        likelihood, used = Likelihood.of(blocks, len(rows), float(self.noise)).compacted()
        is_scaled = self.kernel is None if self.standardize == "auto" else self.standardize
        # Objects that nobody has compared yet still belong to the collection; rows without labels do not.
        population = rows if likelihood.n_labels == 1 else rows[used]
        self.mean_, self.scale_ = _location_and_scale(population) if is_scaled else (np.zeros(1), np.ones(1))
        rows = (rows[used] - self.mean_) / self.scale_
        rng = check_random_state(self.random_state)
        inducing = self._inducing_points(rows, likelihood.n_labels, rng)
        self.kernel_ = self._learned_kernel(rows, inducing, likelihood, rng)
        prior = PriorFactor.of(self.kernel_, rows, inducing)
        posterior = Laplace.fit(likelihood, prior.features)
        self.support_vectors_ = rows if inducing is None else inducing
        self.cholesky_ = prior.cholesky
        self.mode_ = posterior.mode
        self.covariance_ = posterior.covariance
        self.log_evidence_ = posterior.log_evidence
        return Compared(used, rows, likelihood, is_exact=inducing is None)

    def _inducing_points(self, rows: Floats, n_labels: int, rng: np.random.RandomState) -> Floats | None:
        count = self.n_inducing
        if isinstance(count, str):
            many = min(_INDUCING, max(_INDUCING_SCORES // n_labels, _FEWEST_INDUCING))
            count = len(rows) if len(rows) * n_labels <= EXACT_SCORES else many
        if min(count, len(rows)) * n_labels > _MAX_SCORES:
            raise InputError(
                f"{min(count, len(rows)):,} points for each of {n_labels:,} labels exceed the limit of {_MAX_SCORES:,} "
                "in all. Lower n_inducing, or use a margin machine."
            )
        if count >= len(rows):
            return None
        sample = rows[rng.permutation(len(rows))[: 20 * count]]
        return np.unique(kmeans_plusplus(sample, count, random_state=rng)[0], axis=0)

    def _learned_kernel(
        self, rows: Floats, inducing: Floats | None, likelihood: Likelihood, rng: np.random.RandomState
    ) -> Kernel:
        length = self._typical_length(rows)
        if self.optimizer is None:
            default = ConstantKernel() * RBF([length] * rows.shape[1] if self.ard else length)
            return default if self.kernel is None else clone(self.kernel)
        if inducing is not None and len(rows) > _ROWS_FOR_KERNEL:
            order = np.argsort(rng.rand(len(rows))[likelihood.rows[0]], kind="stable")
            first_seen = np.sort(np.unique(likelihood.rows[:, order].T, return_index=True)[1])
            n_arcs = first_seen[_ROWS_FOR_KERNEL] // 2  # As many as touch that number of rows.
            likelihood, used = likelihood.compacted(order[:n_arcs])
            rows = rows[used]
        if self.kernel is not None:
            return (
                maximise_evidence(self.kernel, rows, inducing, likelihood) if self.kernel.n_dims else clone(self.kernel)
            )
        variance = self.noise**2
        lengths = (length / 50, length * 300)
        kernel = ConstantKernel(4 * variance, (1e-2 * variance, 1e5 * variance)) * RBF(length, lengths)
        kernel = maximise_evidence(kernel, rows, inducing, likelihood)
        if self.ard and rows.shape[1] > 1:  # From the best shared length, which avoids most poor local maxima.
            kernel = kernel.k1 * RBF(np.full(rows.shape[1], kernel.k2.length_scale), lengths)
            kernel = maximise_evidence(kernel, rows, inducing, likelihood)
        return kernel

    def _typical_length(self, rows: Floats) -> float:
        is_scaled = self.standardize in (True, "auto")
        return float(np.sqrt(rows.shape[1] if is_scaled else rows.var(axis=0).sum())) or 1.0

    def _dense(self, X: MatrixLike, *, reset: bool) -> Floats:
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        if sparse.issparse(X) and X.shape[0] * X.shape[1] > _MAX_DENSE_VALUES:
            raise InputError(
                "A Gaussian process needs dense rows, and these are too many. Reduce them with TruncatedSVD."
            )
        return X.toarray() if sparse.issparse(X) else X

    def _inputs(self, X: MatrixLike) -> Floats:
        check_is_fitted(self)
        return (self._dense(X, reset=False) - self.mean_) / self.scale_

    def _features(self, rows: Floats) -> Floats:
        return whiten(self.kernel_, rows, self.support_vectors_, self.cholesky_)

    def _marginals(self, rows: Floats, *, with_covariance: bool = True) -> tuple[Floats, Floats]:
        """Return each row's posterior means (n_rows, n_labels), and the covariance between its labels."""
        n_labels, rank = self.mode_.shape
        means = []
        covariances = []
        n_parts = min(len(rows), 1 + len(rows) * n_labels * rank // _VALUES_AT_ONCE)
        for part in np.array_split(rows, n_parts):
            features = self._features(part)
            means.append(features @ self.mode_.T)
            if with_covariance:
                unexplained = np.maximum(self.kernel_.diag(part) - np.square(features).sum(axis=1), 0)
                spreads = (features @ block for block in np.split(self.covariance_, n_labels))
                between = [
                    np.einsum("ibr,ir->ib", spread.reshape(len(part), n_labels, rank), features) for spread in spreads
                ]
                covariances.append(np.stack(between, axis=1) + unexplained[:, None, None] * np.eye(n_labels))
        return np.concatenate(means), np.concatenate(covariances) if with_covariance else np.empty(0)

    def _win_probability(self, lead: Floats, variance: Floats) -> Floats:
        return ndtr(lead / np.sqrt(2 * self.noise**2 + np.maximum(variance, 0)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _location_and_scale(rows: Floats) -> tuple[Floats, Floats]:
    """Use each distinct row once, so that listing an item twice changes nothing."""
    low = rows.min(axis=0)
    span = np.ptp(rows, axis=0)
    varies = span > 1e-11 * np.abs(rows).max(axis=0)
    span = np.where(varies, span, np.inf)
    unit = np.unique(((rows - low) / span).round(9), axis=0)
    span = np.where(varies, span, 0)
    return low + span * unit.mean(axis=0), np.where(varies, span * unit.std(axis=0), np.maximum(np.abs(low), 1))
