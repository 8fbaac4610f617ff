"""A model as an ONNX graph in float64, which prepares its features by the same arithmetic as `predict`."""

import json
import re
from itertools import zip_longest

import numpy as np
from scipy import sparse

from preflearn._utils.errors import InputError, counted
from preflearn.exporters._description import Description, KernelSum, Written
from preflearn.exporters._inputs import Category, Inputs
from preflearn.exporters._onnx_graph import Graph
from preflearn.preprocessing import SMALLEST_MISSING_MARK
from preflearn.scorers import Forest

_MAX_VALUES = 250_000_000  # A file holds 2 GiB.
_FLOAT, _DOUBLE = 1, 11
_AT_MOST, _IS_MEMBER = 0, 6
_SPACE = r"[\s\v\x{85}\pZ]"  # RE2's own \s is ASCII.


def to_onnx(model: Description, name: str) -> Written:
    if sum(np.prod(one.vectors.shape, dtype=np.int64) for one in model.kernels) > _MAX_VALUES:
        raise InputError(
            "The kernel's support vectors exceed the 2 GiB of an ONNX file. Train with fewer `components`."
        )
    inputs, n_scores = model.inputs, len(model.intercept)
    names = [column.name for column in inputs.numbers] + [column.name for column in inputs.categories]
    graph, output = Graph(names), "scores"
    while output in names:
        output += "_"
    X = _features(graph, inputs)
    parts = [_kernel_sum(graph, X, one) for one in model.kernels]
    if model.weights is not None:
        parts.append(graph("MatMul", X, model.weights))
    if model.forest is not None:
        parts.append(_leaves(graph, X, model.forest, n_scores))
    scores = graph("Add", graph("Sum", *parts), model.intercept)
    content = graph.serialized(name, scores, output, n_scores, {"readout": json.dumps(model.readout)})
    if inputs.places is None:
        notes = ["It takes a vector for each column: float64 with NaN for a missing value, or else strings."]
    else:
        notes = [f"It takes X, a matrix of float64 with {counted(max(inputs.places) + 1, 'columns')}."]
    if model.forest is not None:
        notes.append("Its trees need onnxruntime 1.24 or newer. Earlier versions can give wrong scores, with no error.")
    return Written(content, notes)


def _features(graph: Graph, inputs: Inputs) -> str:
    parts = _numbers(graph, inputs) if inputs.numbers else []
    for category in inputs.categories:
        cells = graph("Unsqueeze", graph.input(category.name, object), [1])
        parts.append((_code if inputs.has_codes else _one_hot)(graph, cells, category))
    return graph("Concat", *parts, axis=1)


def _numbers(graph: Graph, inputs: Inputs) -> list[str]:
    if inputs.places is None:
        columns = [graph("Unsqueeze", graph.input(number.name, np.float64), [1]) for number in inputs.numbers]
        X = graph("Concat", *columns, axis=1)
    else:
        X = graph("Gather", graph.input("X", np.float64, max(inputs.places) + 1), inputs.places, axis=1)
    centers, scales, fills = np.array([(one.center, one.scale, one.fill) for one in inputs.numbers]).T
    flags = []
    if not np.isnan(fills).all():
        is_gap = graph("Not", graph("Less", graph("Abs", X), SMALLEST_MISSING_MARK))
        of_columns = zip_longest(*(one.gap_values for one in inputs.numbers), fillvalue=np.nan)
        for value in (*inputs.gap_values, *map(np.array, of_columns)):
            is_gap = graph("Or", is_gap, graph("Equal", X, value))
        X = graph("Where", is_gap, fills, X)
        if inputs.flagged:
            flags = [graph("Cast", graph("Gather", is_gap, inputs.flagged, axis=1), to=_DOUBLE)]
    return [graph("Div", graph("Sub", X, centers), scales), *flags]


def _code(graph: Graph, cells: str, category: Category) -> str:
    codes = list(range(len(category.levels)))
    found = graph("LabelEncoder", cells, domain="ai.onnx.ml", keys_strings=category.levels, values_int64s=codes)
    return graph("Gather", [*codes, np.nan], found)  # An unknown level gets −1.


def _one_hot(graph: Graph, cells: str, category: Category) -> str:
    """Flag the first level that matches, of the exact ones, the folded ones and anything.

    The operator for lower case needs a locale that small containers lack, so these are regular expressions.
    """
    patterns = {level: _escaped(level) for level in category.exact}
    patterns |= {level: "(?i)" + f"{_SPACE}+".join(map(_escaped, level.split(" "))) for level in category.folded}
    padded = [f"{_SPACE}*{pattern}{_SPACE}*" for pattern in patterns.values()]
    matches = graph("Concat", *(graph("RegexFullMatch", cells, pattern=one) for one in [*padded, "(?s).*"]), axis=1)
    first = graph("ArgMax", graph("Cast", matches, to=_FLOAT), axis=1)
    return graph("Cast", graph("Equal", first, [list(patterns).index(one) for one in category.levels]), to=_DOUBLE)


def _escaped(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", lambda found: rf"\x{{{ord(found[0]):x}}}", text)


def _kernel_sum(graph: Graph, X: str, part: KernelSum) -> str:
    kernel, X = part.kernel, graph("Gather", X, part.columns, axis=1)
    vectors = np.asarray(part.vectors.toarray() if sparse.issparse(part.vectors) else part.vectors, dtype=np.float64)
    if kernel.function == "poly":
        products = graph("MatMul", X, kernel.gamma * vectors.T)
        values = graph("Pow", graph("Add", products, float(kernel.coef0)), float(kernel.degree))
    else:
        center = vectors.mean(axis=0)  # Distances come from dot products, which a large offset would drown.
        X, vectors = graph("Sub", X, center), vectors - center
        squares = graph("Add", graph("ReduceSumSquare", X, [1]), np.square(vectors).sum(axis=1))
        distances = graph("Sub", squares, graph("MatMul", X, 2 * vectors.T))
        values = graph("Exp", graph("Mul", distances, -kernel.gamma))
    return graph("MatMul", values, part.coefficients)


def _leaves(graph: Graph, X: str, forest: Forest, n_scores: int) -> str:
    """The operator numbers splits and leaves apart. A tree that is one leaf gets a split with that on both sides."""
    is_leaf = forest.left == 0
    is_split = ~is_leaf
    is_split[forest.root] = True
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(is_leaf)
    left, right = (np.where(is_leaf[splits], splits, side[splits]) for side in (forest.left, forest.right))
    number = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(is_split)) - 1
    has_mask = forest.mask_stop[splits] > forest.mask_start[splits]
    members = [value for node in splits[has_mask] for value in (*_members(forest, node), np.nan)]
    return graph(
        "TreeEnsemble",
        X,
        domain="ai.onnx.ml",
        n_targets=n_scores,
        tree_roots=np.searchsorted(splits, forest.root).tolist(),
        nodes_featureids=forest.feature[splits].tolist(),
        nodes_modes=np.where(has_mask, _IS_MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=forest.threshold[splits],
        nodes_missing_value_tracks_true=forest.gap_goes_left[splits].astype(int).tolist(),
        nodes_truenodeids=number[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=number[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        membership_values=np.array(members, dtype=np.float64) if members else None,
        leaf_targetids=forest.label[np.searchsorted(forest.root, leaves, side="right") - 1].tolist(),
        leaf_weights=forest.value[leaves],
    )


def _members(forest: Forest, node: int) -> list[int]:
    words = forest.masks[forest.mask_start[node] : forest.mask_stop[node]]
    return np.flatnonzero((words[:, None] >> np.arange(32)) & 1).tolist()
