"""Write files that SVMlight, SVMrank and LETOR tools read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import MatrixLike
from preflearn.io._files import PathLike
from preflearn.io._writing import write_bytes
from preflearn.targets import Groups


def write_svmlight(
    path: PathLike,
    X: MatrixLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    comments: Sequence[str] | None = None,
) -> None:
    """Write features from index 1, gzipped if the name ends in .gz.

    As SVMrank demands, rows are sorted by query, and ids other than whole numbers become 1, 2, ... in sorted order.
    """
    matrix = sparse.csr_array(check_array(X, accept_sparse="csr", dtype=np.float64), copy=True)
    matrix.sum_duplicates()
    targets, queries = as_vector(y, "y", matrix.shape[0]), Groups.of(groups, matrix.shape[0])
    if comments is not None and len(comments) != len(targets):
        raise InputError(
            f"Got {counted(len(comments), 'comments')} for {counted(len(targets), 'rows')}. Pass one per row."
        )
    is_numbered = all(isinstance(one, int) and one >= 0 for one in queries.ids.tolist())
    qids = queries.ids if is_numbered else np.arange(1, len(queries) + 1)
    lines = []
    for row in np.argsort(queries.codes, kind="stable"):
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        features = zip(matrix.indices[entries].tolist(), matrix.data[entries].tolist(), strict=True)
        words = [repr(float(targets[row])).removesuffix(".0")]
        if groups is not None:
            words.append(f"qid:{qids[queries.codes[row]]}")
        words += [f"{index + 1}:{value!r}" for index, value in features]
        if comments and comments[row]:
            words += ["#", *comments[row].split()]
        lines.append(" ".join(words) + "\n")
    write_bytes(path, "".join(lines).encode())
