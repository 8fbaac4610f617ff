"""Results, best first."""

from typing import Any

import polars as pl

from preflearn._utils.errors import InputError
from preflearn.estimators import is_explainable
from preflearn.gp import GPLabelRanker
from preflearn.io import name_key
from preflearn.jobs._chances import has_chances
from preflearn.jobs._job import Job
from preflearn.model_selection import last_step

_REASONS = 3


def prepare_shortlist(job: Job, model: Any, n_reasons: int | None) -> int | None:
    """Ask for chances where the model has them. Return the number of reasons to give."""
    machine = last_step(model)
    if (
        has_chances(machine)
        and "probabilities" in job.accepts
        and not isinstance(machine, GPLabelRanker)
        and not getattr(machine, "target_shape_", ())
    ):
        job.settings.probabilities = True
    return n_reasons or (_REASONS if is_explainable(machine) and not job.learned.has_text_pairs else None)


def list_column(job: Job, results: pl.DataFrame) -> str | None:
    """Return the column that names each result's list: its group, its user, or the row that its labels are for."""
    if "label" in results.columns and "rank" in results.columns:
        return results.columns[0]
    names = job.settings.given("group", "user").values()
    wanted = {name_key(prefix + name) for name in names for prefix in ("", "input_")}
    return next((name for name in results.columns if name_key(name) in wanted), None)


def best_first(job: Job, results: pl.DataFrame) -> pl.DataFrame:
    """Keep the lists in their order. Answers that form no lists go by their chance, or else their score."""
    keys = ("prediction",) if job.task == "regress" else ("rank", "probability", "score")
    key = next((name for name in keys if name in results.columns), None)
    if key is None:
        raise InputError(
            "These results have no one rank, chance or score to sort by. Add --top for labels, or --probabilities "
            "for classes. With several targets, leave out --sort and --report."
        )
    is_named = name_key(results.columns[0]) in ("row", name_key(job.settings.id or "row"))
    if not is_named and list_column(job, results) is None:
        results = results.with_row_index("row", 1)  # Or nothing would say which row an answer is for.
    lists = list_column(job, results)
    if lists is None:
        return results.sort(key, descending=key != "rank", maintain_order=True)
    places = (
        results.select(lists=lists, key=key).with_row_index("row").with_columns(start=pl.col("row").min().over("lists"))
    )
    return results[places.sort("start", "key", "row", descending=[False, key != "rank", False])["row"]]
