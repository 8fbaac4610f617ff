"""SVMlight, SVMrank and LETOR files, and LightGBM's files of query sizes and weights beside them."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.arrays import offsets_of
from preflearn._utils.errors import InputError, counted
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io._files import FileError, PathLike, read_text, without_compression_suffix

MAX_FEATURE_INDEX = 1 << 26
MAX_LABELS = 100_000
_CHUNK_BYTES = 2 << 20
_NAMED_TOKEN = re.compile(rb"(?<!\S)(qid|cost|sid):(\S*)")
_FORM = "A line is: target qid:Q index:value ... # comment"


@dataclass(frozen=True)
class SvmlightData:
    """The content of an SVMlight file, a row per data line."""

    X: Matrix
    """A CSR matrix. LETOR's NULL is NaN."""
    y: Any
    """The targets; with `multilabel=True`, a 0/1 matrix with a column per label number."""
    groups: Array | None
    """Query ids: integers if all are written as plain integers, and otherwise text."""
    comments: list[str]
    """The text after `#` on each row."""
    weights: Floats | None
    """Row weights, from `cost:` tokens or a `.weight` file."""
    slack_groups: Ints | None
    """From `sid:` tokens; 0 on rows without one."""
    index_base: int
    """The feature index that is column 0."""
    lines: Ints = field(repr=False)
    """Each row's line number in its file."""


def read_svmlight(
    path: PathLike | Sequence[PathLike],
    *,
    like: SvmlightData | None = None,
    index_base: int | None = None,
    n_features: int | None = None,
    multilabel: bool = False,
) -> SvmlightData:
    """Read SVMlight or LETOR files, compressed or not. Several files are read as one data set.

    Without `qid:` tokens, query sizes are taken from `FILE.query` if it exists, and row weights from
    `FILE.weight`.

    Parameters
    ----------
    like : SvmlightData, optional
        Give the same columns as this earlier result. Read test data `like` the training data.
    index_base : 0 or 1, optional
        By default 0 if any feature has the index 0, and otherwise 1.
    n_features : int, optional
        The number of columns. Features beyond them are left out.
    multilabel : bool
        The target is label numbers joined by commas, or is absent.
    """
    paths = [path] if isinstance(path, str) or not isinstance(path, Sequence) else list(path)
    if not paths:
        raise InputError("No file was given. Pass a path, or a list of paths.")
    if index_base not in (None, 0, 1):
        raise InputError(f"index_base must be 0 or 1; got {index_base!r}.")
    if like is not None:
        index_base, n_features = like.index_base, like.X.shape[1]
    parts = [parse_svmlight(read_text(one), one, multilabel) for one in paths]
    return join_svmlight(parts, paths, index_base, n_features)


@dataclass
class Parsed:
    """One file, with each feature in the column of its written index."""

    X: Matrix
    targets: Any
    qids: list[str] | None
    sizes: Ints | None
    comments: list[str]
    weights: Floats | None
    slack_groups: Ints | None
    lines: Ints


def dense_rows(values: Floats, lines: Ints, path: PathLike) -> Parsed:
    """LightGBM's table without a header: the target, and then the features from index 0."""
    n_rows, width = len(values), values.shape[1] - 1
    entries = (values[:, 1:].ravel(), np.tile(np.arange(width), n_rows), width * np.arange(n_rows + 1))
    X = sparse.csr_array(entries, shape=(n_rows, width))
    sizes, weights = _query_sizes(path, n_rows), _row_weights(path, n_rows)
    return Parsed(X, values[:, 0], None, sizes, [""] * n_rows, weights, None, lines)


def looks_like_svmlight(text: bytes) -> bool:
    for line in text[: 1 << 20].split(b"\n", 200)[:200]:
        content = line.partition(b"#")[0].strip()
        if not re.fullmatch(rb"[-+.,\d]*", content):  # A row may have a target and no feature.
            return bool(re.match(rb"([-+.,\w]+\s+)?(qid:\S+|(cost|sid|\d+):[-+.\w]+)(\s|$)", content))
    return False


def parse_svmlight(text: bytes, path: PathLike, multilabel: bool = False) -> Parsed:
    targets: list[bytes] = []
    named: dict[bytes, dict[int, bytes]] = {b"qid": {}, b"cost": {}, b"sid": {}}
    lines: list[int] = []
    comments, matrices, number = [], [], 0
    for chunk in _chunks(text):
        bodies, first_row = [], len(lines)
        for line in chunk.split(b"\n"):
            number += 1
            content, _, comment = line.partition(b"#")
            words = content.split(None, 2)
            if not words:
                continue
            target = b"" if b":" in words[0] else words.pop(0)
            if words and words[0].startswith(b"qid:"):
                named[b"qid"][len(lines)] = words.pop(0)[4:]
            body = b" ".join(words).rstrip()
            if b"d" in body or b"c" in body:  # No number has these letters, so the search is rarely needed.
                for name, value in _NAMED_TOKEN.findall(body):
                    named[name][len(lines)] = value
                body = _NAMED_TOKEN.sub(b"", body).strip()
            targets.append(target)
            bodies.append(body)
            comments.append(comment.strip().decode())
            lines.append(number)
        matrices.append(_parse_features(bodies, lines[first_row:], path))
    if not lines:
        raise FileError(path, f"there are no data lines. {_FORM}")
    qids = _query_ids(named[b"qid"], lines, path)
    weights = _named_numbers(named[b"cost"], 1.0, lines, path, "cost")
    slack = _named_numbers(named[b"sid"], 0.0, lines, path, "sid")
    return Parsed(
        X=_stack(matrices),
        targets=_label_sets(targets, lines, path) if multilabel else _numbers(targets, lines, path, "target"),
        qids=qids,
        sizes=_query_sizes(path, len(lines)) if qids is None else None,
        comments=comments,
        weights=_row_weights(path, len(lines)) if weights is None else weights,
        slack_groups=None if slack is None else slack.astype(np.int64),
        lines=np.array(lines),
    )


def join_svmlight(
    parts: list[Parsed], paths: Sequence[PathLike], index_base: int | None, n_features: int | None
) -> SvmlightData:
    X = _stack([part.X for part in parts])
    with_zero = [(part, path) for part, path in zip(parts, paths, strict=True) if (part.X.indices == 0).any()]
    if index_base is None:
        index_base = 0 if with_zero else 1
        if n_features is not None and not with_zero and X.shape[1] <= n_features:
            warnings.warn(
                f"{paths[0]} does not show whether indices start at 0 or 1; taking 1. Pass like= or index_base=.",
                stacklevel=3,
            )
    elif index_base == 1 and with_zero:
        part, path = with_zero[0]
        row = np.searchsorted(part.X.indptr, np.argmax(part.X.indices == 0), side="right") - 1
        raise FileError(
            path, "a feature has the index 0, but indices start at 1 here. Set the index base to 0.", part.lines[row]
        )
    X = sparse.csr_array((X.data, X.indices - index_base, X.indptr), shape=(X.shape[0], X.shape[1] - index_base))
    if n_features is not None:
        X.resize(X.shape[0], n_features)
    targets = [part.targets for part in parts]
    return SvmlightData(
        X=X,
        y=_stack(targets).toarray() if sparse.issparse(targets[0]) else np.concatenate(targets),
        groups=_join_groups(parts, paths),
        comments=[comment for part in parts for comment in part.comments],
        weights=_join_optional(parts, "weights", 1.0),
        slack_groups=_join_optional(parts, "slack_groups", 0),
        index_base=index_base,
        lines=np.concatenate([part.lines for part in parts]),
    )


def _chunks(text: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(text):
        stop = text.find(b"\n", start + _CHUNK_BYTES)
        stop = len(text) if stop < 0 else stop
        report_progress("Reading", start / len(text))
        yield text[start:stop]
        start = stop + 1


def _parse_features(bodies: list[bytes], lines: list[int], path: PathLike) -> Matrix:
    """Turn the tokens into a two-column CSV for Polars; anything unusual goes through the plain parser."""
    offsets = offsets_of(np.array([body.count(b":") for body in bodies], dtype=np.int64))
    tokens = b" ".join(filter(None, bodies))
    for space in (b"\t", b"\v", b"\f"):
        tokens = tokens.replace(space, b" ") if space in tokens else tokens
    try:
        schema = {"index": pl.Int32, "value": pl.Float64}
        table = pl.read_csv(tokens, has_header=False, separator=":", eol_char=" ", quote_char=None, schema=schema)
        if table["index"].has_nulls():  # Runs of spaces leave empty lines.
            table = table.head(0) if b" :" in b" " + tokens else table.filter(pl.any_horizontal(pl.all().is_not_null()))
        index, value = table["index"].to_numpy(), table["value"].to_numpy()
        is_plain = len(index) == offsets[-1] and np.isfinite(value).all()
        is_plain = is_plain and len(index) > 0 and index.min() >= 0 and index.max() <= MAX_FEATURE_INDEX
    except pl.exceptions.PolarsError:
        is_plain = False
    if not is_plain:
        entries = [
            _parse_token(token, line, path) for body, line in zip(bodies, lines, strict=True) for token in body.split()
        ]
        index = np.array([entry[0] for entry in entries], dtype=np.int32)
        value = np.array([entry[1] for entry in entries], dtype=np.float64)
    shape = (len(bodies), int(index.max(initial=0)) + 1)
    matrix = sparse.csr_array((value, index, offsets.astype(np.int32)), shape=shape)
    if not matrix.has_canonical_format:
        matrix = matrix.sorted_indices()
        for row in range(len(bodies)):
            indices = matrix.indices[offsets[row] : offsets[row + 1]]
            if (repeated := indices[1:][indices[1:] == indices[:-1]]).size:
                raise FileError(path, f"feature {repeated[0]} is given twice. Keep one value.", lines[row])
    return matrix


def _parse_token(token: bytes, line: int, path: PathLike) -> tuple[int, float]:
    index, _, text = token.partition(b":")
    value = np.nan if text.upper() in (b"NULL", b"NAN", b"NA") else _finite_number(text)
    if not index.isdigit() or value is None:
        raise FileError(path, f"{_shown(token)} is not index:value with a finite number. {_FORM}", line)
    if len(index) > 18 or int(index) > MAX_FEATURE_INDEX:
        raise FileError(
            path,
            f"the index in {_shown(token)} exceeds the limit of {MAX_FEATURE_INDEX:,}. Renumber the features.",
            line,
        )
    return int(index), value


def _finite_number(text: bytes) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if abs(value) < np.inf and b"_" not in text else None


def _shown(token: bytes) -> str:
    return repr(token[:40].decode(errors="replace"))


def _numbers(texts: Sequence[bytes], lines: Sequence[int], path: PathLike, name: str) -> Floats:
    values = [_finite_number(text) for text in texts]
    if None in values:
        row = values.index(None)
        is_label_set = name == "target" and (not texts[row] or b"," in texts[row])
        remedy = "If it is a set of labels, read the file as multilabel." if is_label_set else "Correct it."
        raise FileError(path, f"the {name} {_shown(texts[row])} is not a number. {remedy}", lines[row])
    return np.array(values, dtype=np.float64)


def _named_numbers(
    found: dict[int, bytes], default: float, lines: list[int], path: PathLike, name: str
) -> Floats | None:
    if not found:
        return None
    values = np.full(len(lines), default)
    values[list(found)] = _numbers(list(found.values()), [lines[row] for row in found], path, name)
    is_bad = (values < 0) | (values > 1e15)
    if is_bad.any():
        raise FileError(path, f"{name} is out of range. Use a number from 0 to 1e15.", lines[np.argmax(is_bad)])
    return values


def _label_sets(targets: list[bytes], lines: list[int], path: PathLike) -> Matrix:
    sets = []
    for target, line in zip(targets, lines, strict=True):
        labels = target.split(b",") if target else []
        if not all(label.isdigit() and len(label) < 10 and int(label) < MAX_LABELS for label in labels):
            raise FileError(
                path, f"{_shown(target)} is not label numbers below {MAX_LABELS:,}, joined by commas. Correct it.", line
            )
        sets.append(sorted({int(label) for label in labels}))
    columns = np.array([label for labels in sets for label in labels], dtype=np.int32)
    entries = (np.ones(len(columns), dtype=np.int8), columns, offsets_of(np.array([len(labels) for labels in sets])))
    return sparse.csr_array(entries, shape=(len(sets), int(columns.max(initial=0)) + 1))


def _query_ids(found: dict[int, bytes], lines: list[int], path: PathLike) -> list[str] | None:
    if not found:
        return None
    for row, line in enumerate(lines):
        if not found.get(row):
            raise FileError(path, "this line has no qid, but others do. Give every line one.", line)
    return [qid.decode() for qid in found.values()]


def file_beside(path: PathLike, suffix: str) -> Path | None:
    candidates = (Path(f"{base}{suffix}") for base in (path, without_compression_suffix(path)))
    return next(filter(Path.is_file, candidates), None)


def _side_file(path: PathLike, suffix: str, name: str) -> tuple[Path, Floats] | None:
    if (side := file_beside(path, suffix)) is None:
        return None
    numbered = [(text.strip(), line) for line, text in enumerate(read_text(side).split(b"\n"), 1) if text.strip()]
    return side, _numbers([text for text, _ in numbered], [line for _, line in numbered], side, name)


def row_positions(path: PathLike, n_rows: int) -> Floats:
    """Return where each row was shown, from 1, even if the file counts from 0."""
    if (found := _side_file(path, ".position", "position")) is None:
        raise FileError(path, "it has no .position file, but other files have. Give each one.")
    side, positions = found
    if len(positions) != n_rows or (positions < 0).any():
        raise FileError(
            side,
            f"it has {counted(len(positions), 'positions')} for {counted(n_rows, 'rows')}. "
            "List one of 0 or more per row.",
        )
    return positions + (positions.min() == 0)


def _query_sizes(path: PathLike, n_rows: int) -> Ints | None:
    if (found := _side_file(path, ".query", "query size")) is None:
        return None
    side, sizes = found
    if (sizes < 0).any() or (sizes % 1).any() or sizes.sum() != n_rows:
        raise FileError(
            side,
            f"the sizes sum to {sizes.sum():g}, but {path} has {counted(n_rows, 'rows')}. "
            "List each query's number of rows.",
        )
    return sizes.astype(np.int64)


def _row_weights(path: PathLike, n_rows: int) -> Floats | None:
    if (found := _side_file(path, ".weight", "weight")) is None:
        return None
    side, weights = found
    if len(weights) != n_rows or (weights < 0).any():
        raise FileError(
            side,
            f"it has {counted(len(weights), 'weights')} for {counted(n_rows, 'rows')}. "
            "List one of 0 or more per row, not per query.",
        )
    return weights


def _stack(matrices: list[Matrix]) -> Matrix:
    width = max(matrix.shape[1] for matrix in matrices)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], width)
    return matrices[0] if len(matrices) == 1 else sparse.vstack(matrices, format="csr")


def _join_optional(parts: list[Parsed], name: str, default: float) -> Any:
    if all(getattr(part, name) is None for part in parts):
        return None
    return np.concatenate(
        [np.full(len(part.lines), default) if getattr(part, name) is None else getattr(part, name) for part in parts]
    )


def _join_groups(parts: list[Parsed], paths: Sequence[PathLike]) -> Array | None:
    kinds = [(part.qids is not None, part.sizes is not None) for part in parts]
    for kind, path in zip(kinds, paths, strict=True):
        if kind != kinds[0]:
            raise FileError(
                path, f"its queries are not marked the way that those of {paths[0]} are. Use qid: in all files."
            )
    if parts[0].sizes is not None:
        sizes = np.concatenate([part.sizes for part in parts])
        return np.repeat(np.arange(1, len(sizes) + 1), sizes)
    if parts[0].qids is None:
        return None
    qids = [qid for part in parts for qid in part.qids or ()]
    is_integer = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", qid) for qid in set(qids))
    return np.array([int(qid) for qid in qids]) if is_integer else np.array(qids, dtype=object)
