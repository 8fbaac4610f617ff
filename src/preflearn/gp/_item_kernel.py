"""A kernel of the features plus a WhiteKernel, which gives each item a term of its own.

A few answers say little about either part, and the evidence alone would often put one at 0. So the logarithms of the
hyperparameters have wide normal priors.
"""

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel, WhiteKernel

from preflearn._utils.types import Floats
from preflearn.gp._evidence import maximise_evidence
from preflearn.gp._likelihood import Likelihood
from preflearn.gp._prior import has_own_terms

_FEATURE_VARIANCE = 2.0  # In units of the noise's variance, as is the next.
_OWN_VARIANCE = 2.0
_FEATURE_DOUBT = 3.0  # The deviation of the logarithm's prior, as are the next two.
_LENGTH_DOUBT = 1.5
_OWN_DOUBT = 2.0


def default_item_kernel(length: float, noise: float) -> Kernel:
    amplitude = ConstantKernel(_FEATURE_VARIANCE * noise**2, (1e-3 * noise**2, 1e5 * noise**2))
    return with_own_terms(amplitude * RBF(length, (length / 50, length * 300)), noise)


def with_own_terms(kernel: Kernel, noise: float) -> Kernel:
    if has_own_terms(kernel):
        return clone(kernel)
    return clone(kernel) + WhiteKernel(_OWN_VARIANCE * noise**2, (1e-3 * noise**2, 1e3 * noise**2))


def learn_item_kernel(kernel: Kernel, rows: Floats, likelihood: Likelihood, *, is_default: bool, ard: bool) -> Kernel:
    if not is_default:  # Nothing is known of the hyperparameters of the user's own part.
        doubts = np.array([np.inf] * kernel.k1.n_dims + [_OWN_DOUBT] * kernel.k2.n_dims)
        return maximise_evidence(kernel, rows, None, likelihood, doubts) if kernel.n_dims else kernel
    kernel = maximise_evidence(kernel, rows, None, likelihood, np.array([_FEATURE_DOUBT, _LENGTH_DOUBT, _OWN_DOUBT]))
    if not ard or rows.shape[1] == 1:
        return kernel
    shared = kernel.k1.k2  # Starting from the best shared length avoids most poor local maxima.
    kernel = kernel.k1.k1 * RBF(np.full(rows.shape[1], shared.length_scale), shared.length_scale_bounds) + kernel.k2
    doubts = np.array([_FEATURE_DOUBT, *[_LENGTH_DOUBT] * rows.shape[1], _OWN_DOUBT])
    return maximise_evidence(kernel, rows, None, likelihood, doubts)
