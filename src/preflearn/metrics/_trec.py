"""trec_eval's measures, where a run may leave out judged documents and queries."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from preflearn._utils.checks import check_count, check_option
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.types import Floats
from preflearn.targets import ndcg_of_retrieved

ByQuery = Mapping[str, Mapping[str, float]]


def trec_measures(
    qrels: ByQuery, run: ByQuery, *, k: int = 10, relevant: float = 1, missing: Literal["zero", "skip"] = "zero"
) -> dict[str, float]:
    """Return mean NDCG@k (linear gain), precision@k, recall@k, average precision and reciprocal rank.

    Scores are compared as float32, as trec_eval 9 does, and equal ones go by descending document id. Relevant documents
    that were not retrieved still count in recall, average precision and the ideal DCG. A judged query that the run
    lacks scores 0, or with `missing="skip"` is left out; "queries" and "missing_queries" count those averaged and
    those lacking.
    """
    queries, values = trec_measures_by_query(qrels, run, k=k, relevant=relevant, missing=missing)
    counts = {"queries": len(queries), "missing_queries": len(qrels.keys() - run.keys())}
    return {name: float(column.mean()) for name, column in values.items()} | counts


def trec_measures_by_query(
    qrels: ByQuery, run: ByQuery, *, k: int = 10, relevant: float = 1, missing: str = "zero", empty: str = "zero"
) -> tuple[list[str], dict[str, Floats]]:
    """Return the queries that count, and each measure's values. `empty` is for queries with nothing relevant."""
    check_count(k, "k")
    check_option(missing, "missing", ("zero", "skip"))
    n_missing, rows = len(qrels.keys() - run.keys()), []
    if n_missing == len(qrels):
        raise NoPreferenceError("The run has none of the judged queries. Check that their ids are spelled alike.")
    is_empty = {query: max(grades.values(), default=0) < relevant for query, grades in qrels.items()}
    queries = [query for query in qrels if query in run or missing == "zero"]
    queries = [query for query in queries if empty != "skip" or not is_empty[query]]
    if not queries:
        raise NoPreferenceError("No query has a relevant document. Check the qrels, and which grade is relevant.")
    for query in queries:
        grades, scores = qrels[query], run.get(query, {})
        with np.errstate(over="ignore"):
            rounded = np.array(list(scores.values()), np.float32).tolist()
        best_first = sorted(zip(rounded, scores, strict=True), reverse=True)
        ranked = [grades.get(document, -1) for _, document in best_first]
        places = 1 + np.flatnonzero(np.array(ranked) >= relevant)
        n_relevant, found = max(sum(grade >= relevant for grade in grades.values()), 1), np.sum(places <= k)
        precisions = np.arange(1, len(places) + 1) / places
        ndcg = ndcg_of_retrieved(np.maximum(ranked, 0), np.maximum(list(grades.values()), 0), k)
        reciprocal_rank = 1 / places[0] if len(places) else 0.0
        rows.append([ndcg, found / k, found / n_relevant, precisions.sum() / n_relevant, reciprocal_rank])
    names = (f"ndcg@{k}", f"precision@{k}", f"recall@{k}", "average_precision", "reciprocal_rank")
    values = np.array(rows)
    if empty == "one":
        values[[is_empty[query] for query in queries]] = 1
    return queries, dict(zip(names, values.T, strict=True))
