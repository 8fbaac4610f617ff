"""Weights give node values, and the adjoint leads back. Nothing here is public."""

from preflearn.scorers._kernel import Kernel, KernelFactor, KernelFunction, sampling_stride, scale_gamma
from preflearn.scorers._kernel_on_cluster import gamma_of, through_kernel

__all__ = ["Kernel", "KernelFactor", "KernelFunction", "gamma_of", "sampling_stride", "scale_gamma", "through_kernel"]
