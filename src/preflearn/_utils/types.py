"""Type aliases shared by the whole package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

# SciPy's sparse classes and the data frame libraries share no base class to name here.
Matrix: TypeAlias = Any
"""A validated two-dimensional NumPy array or CSR matrix."""
MatrixLike: TypeAlias = Any
"""Whatever a user may pass as X: an array, a sparse matrix or a data frame."""
