"""Training on Parquet files that only the workers read in full."""

import copy
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample
from preflearn.distributed import ROW_NUMBERS, Delayed, Partitions, among_compared, compute, later
from preflearn.estimators import check_cluster_settings, fit_partitions
from preflearn.io import Piece, ReadOptions, Source, joined_table
from preflearn.jobs._job import Job
from preflearn.preprocessing import TableEncoder

_OF_ONE_SCORE = ("rank", "select", "pairs")
_TASKS = (*_OF_ONE_SCORE, "label-rank", "classify", "multilabel", "ordinal", "regress", "layered")
_SAMPLE_ROWS, _SAMPLE_VALUES = 100_000, 10_000_000


def check_job(job: Job) -> None:
    if job.task not in _TASKS:
        raise InputError(f"A cluster trains the tasks {', '.join(_TASKS)}. Train {job.task} on one machine.")
    if job.settings.committee or job.settings.model in ("gp", "auto"):
        raise InputError("--committee, --model gp and --model auto do not run on a cluster. Train them on one machine.")
    if job.settings.model == "trees" and job.task not in _OF_ONE_SCORE:
        raise InputError(f"On a cluster, trees only rank rows. Drop --model trees, or train {job.task} on one machine.")
    if job.settings.given("cv", "valid"):
        raise InputError("A cluster holds no rows out. Leave out --cv and --valid, and run evaluate afterwards.")


def train_on_cluster(job: Job, pieces: list[Piece], options: ReadOptions) -> Pipeline:
    """Learn the encoding, and C unless it is given, on a sample from every piece; then fit to all rows."""
    report_progress("Sampling", 0.0)
    n_sampled = min(_SAMPLE_ROWS, _SAMPLE_VALUES // pieces[0].n_columns)
    share = n_sampled / sum(len(piece.rows) for piece in pieces)
    sent_job = _sent_once(job)
    sources = compute([later(_sampled, piece, options, share)(sent_job) for piece in pieces])
    report_progress("Sampling", 1.0)
    sample = replace(joined_table(tuple(sources)), is_sample=True)
    job.begin(sample)
    data = job.training_set(sample)
    encoder, X = job.encode(data.table, *data.reserved)
    machine = job.configure(data.machine, encoder)
    check_cluster_settings(machine)
    if job.settings.C is None and job.settings.model != "trees":
        try:
            machine = clone(job.fit(data, encoder, X, job.splits(data, sample))[-1])
            job.learned.estimate = None  # It is about a model of the sample.
        except NoPreferenceError:
            warnings.warn(f"The sample has no preference to tune C on, so it is {machine.C:g}.", stacklevel=2)
    sent_job, sent_encoder = _sent_once(job), _sent_once(encoder)
    samples = [later(_encoded, piece, options)(sent_job, sent_encoder) for piece in pieces]
    return Pipeline([("encoder", encoder), ("model", fit_partitions(machine, Partitions(samples)))])


def _sent_once(value: Job | TableEncoder) -> Delayed:
    """A table of items or a vocabulary is too large to send with every piece."""
    return later(copy.copy, value)()


def _sampled(piece: Piece, options: ReadOptions, share: float, job: Job) -> Source:
    """Take the groups with the lowest hashes, so that every piece favours the same ones."""
    table, job = piece.read(options), copy.deepcopy(job)
    shuffled = np.random.default_rng(0).permutation(len(table))
    order = shuffled[np.argsort(pl.Series(job.units(table)).hash(0).to_numpy()[shuffled], kind="stable")]
    is_kept = np.zeros(len(table), dtype=bool)
    is_kept[order[: int(np.ceil(share * len(table)))]] = is_kept[job.required_rows(table)] = True
    return table.filter(is_kept).sources[0]


def _encoded(piece: Piece, options: ReadOptions, job: Job, encoder: TableEncoder) -> Sample:
    data = copy.deepcopy(job).training_set(piece.read(options))
    if job.items is not None:
        numbers, pairs = among_compared(data.y)
        compared = data.table.filter(np.isin(np.arange(len(data.table)), numbers))
        data = replace(data, table=compared, y=pairs, options=data.options | {ROW_NUMBERS: numbers})
    with warnings.catch_warnings(action="ignore"):  # One piece may well lack every known category.
        return Sample(encoder.transform(data.table), data.y, data.options)
