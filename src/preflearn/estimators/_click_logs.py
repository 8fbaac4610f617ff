"""What a ranker does with a log of clicks before it fits or scores."""

import copy
from typing import Any

import numpy as np

from preflearn import clicks, distributed, metrics, scorers
from preflearn._utils.errors import InputError
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample
from preflearn.targets import ClickCounts, as_positions

OF_CLICKS = ("positions", "queries", "ids", "impressions", "propensities")


def has_clicks(sample: Sample) -> bool:
    given = _given(sample)
    if "positions" not in given and (others := given.intersection(OF_CLICKS)):
        raise InputError(f"{min(others)} is for clicks. Pass positions too, or leave it out.")
    return "positions" in given


def is_raw_log(sample: Sample) -> bool:
    """Counts with known chances, and no ids to merge them by, are taken as they are."""
    given = _given(sample)
    return has_clicks(sample) and ("ids" in given or not given >= {"impressions", "propensities"})


def merged_log(ranker: Any, sample: Sample, earlier: "clicks.Examination | None" = None) -> "clicks.Merged":
    """The results' X has the columns that it came with, a ranker's `group_column` too."""
    _check_settings(ranker, sample)
    plain = ranker._sample(_without_none(sample))
    found = clicks.merged(plain, scorers.as_numbers(plain.X), ranker.position_bias, earlier)
    return found._replace(sample=Sample(take_rows(sample.X, found.rows), found.sample.y, found.sample.options))


def results_of(
    ranker: Any, sample: Sample, earlier: "clicks.Examination | None"
) -> tuple[Sample, "clicks.Examination"]:
    _check_settings(ranker, sample)
    if distributed.is_partitioned(sample.X):
        samples = distributed.partitions_of(_without_none(sample), ranker._task())
        samples, examination = clicks.merged_partitions(
            samples, copy.copy(ranker)._sample, scorers.as_numbers, ranker.position_bias
        )
        return Sample(distributed.Partitions(samples, has_only_features=True), None, {}), examination
    if is_raw_log(sample):
        found = merged_log(ranker, sample, earlier)
        return found.sample, found.examination
    counts = ClickCounts.of(sample.y, sample.options["propensities"], sample.options["impressions"])
    positions = as_positions(sample.options["positions"], len(counts.clicks))
    return sample, clicks.Examination.of_propensities(positions.round(), counts.views / counts.impressions)


def click_score(ranker: Any, scored: Sample, k: int) -> float:
    """X holds the ranker's scores. Without known chances, those that it has learned serve."""
    options: dict[str, Any] = {
        name: scored.options.get(name) for name in ("groups", "positions", "impressions", "propensities")
    }
    if options["propensities"] is None:
        if not hasattr(ranker, "examination_"):
            raise InputError("This model has learned no position bias. Pass propensities, or evaluate a TableModel.")
        chances = ranker.examination_(as_positions(options["positions"], len(scored.X)))
        options["propensities"] = chances / np.max(chances, initial=1)
    return metrics.click_dcg(scored.y, scored.X, k=k, **options)


def _given(sample: Sample) -> set[str]:
    return set(sample.X.options if isinstance(sample.X, distributed.Partitions) else _without_none(sample).options)


def _without_none(sample: Sample) -> Sample:
    return Sample(sample.X, sample.y, {name: value for name, value in sample.options.items() if value is not None})


def _check_settings(ranker: Any, sample: Sample) -> None:
    if ranker.equal_groups or ranker.costs != "unit" or _given(sample) & {"sample_weight", "group_weight"}:
        raise InputError("Clicks are weighed by their chance of being seen alone. Drop the weights and costs.")
    if ranker.kernel == "precomputed":
        raise InputError("Clicks need features, by which repeated results are known. Use another kernel.")
