"""A scorer turns rows into scores, and fits itself to any objective."""

from preflearn.scorers._kernel import FittedKernel, Kernelized
from preflearn.scorers._kernel_factor import Kernel, KernelFunction, scale_gamma
from preflearn.scorers._linear import Linear
from preflearn.scorers._scorer import Fit, FittedScorer, Scorer, check_numbers
from preflearn.scorers._weights import FittedLinear

__all__ = [
    "Fit",
    "FittedKernel",
    "FittedLinear",
    "FittedScorer",
    "Kernel",
    "KernelFunction",
    "Kernelized",
    "Linear",
    "Scorer",
    "check_numbers",
    "scale_gamma",
]
