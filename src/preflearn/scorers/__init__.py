"""A scorer turns rows into scores, and fits itself to any objective."""

from preflearn.scorers._average import Average, FittedAverage, Stack, Weighing
from preflearn.scorers._columns import FittedOnColumns, OnColumns, dense_part
from preflearn.scorers._folds import Fold, fold_counts
from preflearn.scorers._forest import Forest
from preflearn.scorers._held_out_on_cluster import fit_holding_out
from preflearn.scorers._kernel import FittedKernel, Kernelized
from preflearn.scorers._kernel_factor import Kernel, KernelFunction, scale_gamma
from preflearn.scorers._least_squares import fit_least_squares
from preflearn.scorers._linear import Linear
from preflearn.scorers._one_hot import FittedOneHot, OneHot, OneHotEncoding, with_encoding
from preflearn.scorers._own_terms import fit_own_terms, learn_own_terms
from preflearn.scorers._scorer import CrossFit, Fit, FittedScorer, Limits, Path, Scorer, check_numbers
from preflearn.scorers._trees import FittedTrees, Trees
from preflearn.scorers._weights import FittedLinear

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
    "check_numbers",
    "dense_part",
    "fit_holding_out",
    "fit_least_squares",
    "fit_own_terms",
    "fold_counts",
    "learn_own_terms",
    "scale_gamma",
    "with_encoding",
]
