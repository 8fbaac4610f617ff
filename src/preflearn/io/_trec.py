"""TREC runs and relevance judgements."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints
from preflearn.io._files import FileError, PathLike, read_text
from preflearn.io._names import listed
from preflearn.io._options import Reading
from preflearn.io._reading import table_from_bytes
from preflearn.io._roles import Role, as_ids, as_numbers
from preflearn.io._table import Table
from preflearn.io._writing import write_bytes
from preflearn.targets import Groups

ByQuery = dict[str, dict[str, float]]
_QUERY = Role("qid, query, topic, question", as_ids)
_DOCUMENT = Role("doc, document, corpus, passage, pid", as_ids)
_SCORE = Role("score, grade, relevance, rel, label, similarity", as_numbers)
_RANK = Role("rank, position, place, distance, dist", as_numbers)


def read_trec_run(path: PathLike) -> ByQuery:
    """Return {query: {document: score}} from lines `qid Q0 docid rank score tag`. Ids are text; the rank is ignored.

    Three columns will do too: the query, the document, and its score or its rank.
    """
    return _read(path, "qid Q0 docid rank score tag", 4)


def read_qrels(path: PathLike) -> ByQuery:
    """Return {query: {document: grade}} from lines `qid iteration docid grade`. A negative grade means unjudged.

    Three columns will do too, as BEIR has them: the query, the document and the grade.
    """
    return _read(path, "qid iteration docid grade", 3)


def _read(path: PathLike, form: str, place: int) -> ByQuery:
    text = read_text(path).decode()
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in ("", "#")]
    if not lines:
        raise FileError(path, f"there are no lines `{form}`. Check that this is the right file.")
    first = lines[0][1]
    if not any(map(str.isdigit, first)):
        return _of_table(table_from_bytes([text.encode()], [path], Reading(header_rows=1)), "grade" in form)
    mark = "," if len(first.split()) == 1 else None
    is_short = len(first.split(mark)) == 3
    width = 3 if is_short else len(form.split())
    rows = []
    for number, line in lines:
        words = line.split(mark)
        written = words[2 if is_short else place] if len(words) == width or len(words) > width > 4 else "nan"
        try:
            value = float(written)
        except ValueError:
            value = math.nan
        if math.isnan(value) or (math.isinf(value) and "grade" in form) or "_" in written:
            raise FileError(path, f"this line is not `{form}`. Correct it, or check the order of the files.", number)
        rows.append((number, words[0], words[1 if is_short else 2], value))
    found = _by_query(path, rows)
    are_ranks = all(sorted(values.values()) == list(range(1, len(values) + 1)) for values in found.values())
    if is_short and "rank" in form and are_ranks:
        if not all(list(values.values()) == sorted(values.values()) for values in found.values()):
            message = "its numbers could be ranks or scores. Add a header: query, document, and rank or score."
            raise FileError(path, message)
        return _by_query(path, [(*row[:3], -row[3]) for row in rows])
    return found


def _of_table(table: Table, has_grades: bool) -> ByQuery:
    """Columns without a usual name are taken in the order of query, document and number."""
    query = _QUERY.guess(table, "query")
    document = _DOCUMENT.guess(table, "document", [query])
    score = _SCORE.guess(table, "score", [query, document])
    rank = None if has_grades or score else _RANK.guess(table, "rank", [query, document])
    named = [query, document, score or rank]
    others = table.free_columns(named)
    if not has_grades and named[2] is None:
        raise FileError(table.path, "call its numbers score if the highest is best, or else rank or distance.")
    if None in named and len(others) != named.count(None):
        raise FileError(table.path, f"call its columns query, document and score. They are {listed(table.columns)}.")
    query, document, number = (name or others.pop(0) for name in named)
    values = table.numbers(number) * (-1 if rank else 1)
    return _by_query(
        table.path, zip(table.sources[0].lines, table.ids(query), table.ids(document), values.tolist(), strict=True)
    )


def _by_query(path: PathLike, rows: Iterable[tuple[int, str, str, float]]) -> ByQuery:
    found: ByQuery = {}
    for line, query, document, value in rows:
        if document in found.setdefault(query, {}):
            raise FileError(path, f"the document {document!r} is listed twice for its query. Keep one line.", line)
        found[query][document] = value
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
