"""TREC runs and relevance judgements."""

import math

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints
from preflearn.io._files import FileError, PathLike, read_text
from preflearn.io._writing import write_bytes
from preflearn.targets import Groups

ByQuery = dict[str, dict[str, float]]


def read_trec_run(path: PathLike) -> ByQuery:
    """Return {query: {document: score}} from lines `qid Q0 docid rank score tag`. Ids are text; the rank is ignored."""
    return _read(path, "qid Q0 docid rank score tag", 4)


def read_qrels(path: PathLike) -> ByQuery:
    """Return {query: {document: grade}} from lines `qid iteration docid grade`. A negative grade means unjudged."""
    return _read(path, "qid iteration docid grade", 3)


def _read(path: PathLike, form: str, place: int) -> ByQuery:
    found: ByQuery = {}
    width = len(form.split())
    for number, line in enumerate(read_text(path).decode().split("\n"), 1):
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        try:
            value = float(words[place]) if len(words) == width or (len(words) > width > 4) else math.nan
        except ValueError:
            value = math.nan
        if math.isnan(value) or (math.isinf(value) and "grade" in form) or "_" in words[place]:
            raise FileError(path, f"this line is not `{form}`. Correct it, or check the order of the files.", number)
        if words[2] in found.setdefault(words[0], {}):
            raise FileError(path, f"the document {words[2]!r} is listed twice for its query. Keep one line.", number)
        found[words[0]][words[2]] = value
    if not found:
        raise FileError(path, f"there are no lines `{form}`. Check that this is the right file.")
    return found


def write_trec_run(
    path: PathLike, queries: ArrayLike, documents: ArrayLike, scores: ArrayLike, tag: str = "preflearn"
) -> None:
    """Write one line per row, each query's best first.

    trec_eval reads scores as float32. One that would then tie with a higher score is lowered just enough not to.
    """
    write_bytes(path, format_trec_run(queries, documents, scores, tag).encode())


def format_trec_run(queries: ArrayLike, documents: ArrayLike, scores: ArrayLike, tag: str = "preflearn") -> str:
    values = as_vector(scores, "scores")
    groups, named = Groups.of(queries, len(values)), Groups.of(documents, len(values))
    query, document = (ids.ids[ids.codes].astype(str) for ids in (groups, named))
    if odd := [word for word in {*query.tolist(), *document.tolist(), tag} if len(word.split()) != 1]:
        raise InputError(f"A TREC run cannot hold the id {odd[0]!r}, which is empty or has spaces. Use other ids.")
    if len(np.unique(groups.codes * len(named) + named.codes)) < len(values):
        raise InputError(
            "A document is listed twice for one query, which a TREC run forbids. Give each row its own id."
        )
    ranks = groups.ranks(values)
    order = groups.best_first(values)
    written = _apart_in_float32(values[order], groups.codes[order])
    return "".join(
        f"{query[i]} Q0 {document[i]} {ranks[i]} {score!r} {tag}\n" for i, score in zip(order, written, strict=True)
    )


def _apart_in_float32(scores: Floats, queries: Ints) -> list[float]:
    """Take each query's scores, best first. Those that differ will also differ as float32."""
    written = scores.astype(float).tolist()
    with np.errstate(over="ignore"):
        for row in np.flatnonzero(queries[1:] == queries[:-1]) + 1:
            above = np.float32(written[row - 1])
            if scores[row] == scores[row - 1]:
                written[row] = written[row - 1]
            elif np.float32(written[row]) >= above:
                written[row] = float(np.nextafter(above, np.float32(-np.inf)))
    return written
