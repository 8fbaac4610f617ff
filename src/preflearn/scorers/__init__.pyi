from ._average import Average, FittedAverage, Stack, Weighing
from ._categories import as_numbers
from ._columns import FittedOnColumns, OnColumns, dense_part
from ._folds import Fold, fold_counts, fold_numbers
from ._forest import Forest
from ._kernel import FittedKernel, Kernelized
from ._kernel_factor import Kernel, KernelFunction, scale_gamma
from ._least_squares import fit_least_squares
from ._linear import Linear
from ._one_hot import FittedOneHot, OneHot, OneHotEncoding, with_encoding
from ._own_terms import fit_own_terms, learn_own_terms
from ._scorer import CrossFit, Fit, FittedScorer, Limits, Path, Scorer, check_numbers
from ._trees import FittedTrees, Trees
from ._weights import FittedLinear

__all__ = [
    "Average",
    "CrossFit",
    "Fit",
    "FittedAverage",
    "FittedKernel",
    "FittedLinear",
    "FittedOnColumns",
    "FittedOneHot",
    "FittedScorer",
    "FittedTrees",
    "Fold",
    "Forest",
    "Kernel",
    "KernelFunction",
    "Kernelized",
    "Limits",
    "Linear",
    "OnColumns",
    "OneHot",
    "OneHotEncoding",
    "Path",
    "Scorer",
    "Stack",
    "Trees",
    "Weighing",
    "as_numbers",
    "check_numbers",
    "dense_part",
    "fit_least_squares",
    "fit_own_terms",
    "fold_counts",
    "fold_numbers",
    "learn_own_terms",
    "scale_gamma",
    "with_encoding",
]
