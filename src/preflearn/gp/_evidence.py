"""Learn a kernel's hyperparameters by maximising the Laplace evidence."""

import warnings

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Kernel

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Floats
from preflearn.gp._laplace import Laplace
from preflearn.gp._likelihood import Likelihood
from preflearn.gp._prior import PriorFactor

_MAX_ITERATIONS = 200
_GAIN_TOL = 0.01  # In nats: far below what could tell two kernels apart.


class Evidence:
    """The log evidence as a function of `kernel.theta`, each evaluation starting from the last mode."""

    def __init__(self, kernel: Kernel, X: Floats, inducing: Floats | None, likelihood: Likelihood) -> None:
        self._kernel = kernel
        self._X = X
        self._inducing = inducing
        self._likelihood = likelihood
        self._margins: Floats | None = None

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        prior = PriorFactor.of(self._kernel.clone_with_theta(theta), self._X, self._inducing)
        posterior = Laplace.fit(self._likelihood, prior.features, self._margins)
        self._margins = posterior.margins
        return posterior.log_evidence, prior.hyperparameter_gradient(posterior.evidence_gradient())


def maximise_evidence(
    kernel: Kernel, X: Floats, inducing: Floats | None, likelihood: Likelihood, deviations: Floats | float = np.inf
) -> Kernel:
    """With finite `deviations`, `kernel.theta` has a normal prior around its present value."""
    plain_evidence = Evidence(kernel, X, inducing, likelihood)
    bounds = kernel.bounds
    start = np.clip(kernel.theta, *bounds.T)

    def evidence(theta: Floats) -> tuple[float, Floats]:
        value, gradient = plain_evidence(theta)
        distances = (theta - start) / deviations
        return value - distances @ distances / 2, gradient - distances / deviations

    at_start = evidence(start)
    # L-BFGS-B's first step is the gradient itself, which would run into the bounds. Make its length 1.
    scale = max(float(np.linalg.norm(at_start[1])), 1.0)
    reached = [at_start[0]]

    def loss(theta: Floats) -> tuple[float, Floats]:
        value, gradient = at_start if np.array_equal(theta, start) else evidence(theta)
        return -value / scale, -gradient / scale

    def stop_when_flat(intermediate_result: optimize.OptimizeResult) -> None:
        reached.append(-intermediate_result.fun * scale)
        report_progress("Kernel", len(reached) / (len(reached) + 6), f"log evidence {reached[-1]:.2f}")
        if len(reached) > 3 and reached[-1] - reached[-4] < _GAIN_TOL:
            raise StopIteration

    options = {"maxiter": _MAX_ITERATIONS, "gtol": _GAIN_TOL / scale, "ftol": 0}
    found = optimize.minimize(
        loss, start, jac=True, bounds=bounds, method="L-BFGS-B", callback=stop_when_flat, options=options
    )
    if found.nit >= _MAX_ITERATIONS:
        warnings.warn(
            f"The evidence was still rising after {found.nit} steps. Refit with kernel=model.kernel_ to go on.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return kernel.clone_with_theta(found.x)
