"""Turn the partitions on Dask's workers into features and preferences, each through the task itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import offsets_of
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample, sampling_stride
from preflearn._utils.types import Array, Ints, Matrix, MatrixLike
from preflearn.distributed._pairs import samples_of_pairs
from preflearn.distributed._part import Part
from preflearn.distributed._partitions import (
    ROW_NUMBERS,
    Delayed,
    Partitions,
    compute,
    later,
    naming_partition,
    persist,
    samples_of,
)
from preflearn.distributed._regroup import regroup
from preflearn.preferences import Blocks, training_blocks
from preflearn.targets import Groups
from preflearn.tasks import Targets, Task


@dataclass(frozen=True)
class Supervised:
    """A `Part` on the workers for each partition that has a preference, and what the driver knows of them."""

    parts: list[Delayed]
    outline: Blocks
    """The labels and thresholds, and one block with no nodes, which shows the mapping and the typical margin."""
    n_blocks: int
    total_cost: float
    n_rows: int
    n_columns: int
    dtype: np.dtype
    first_row: MatrixLike
    """As the user gave it, with any names of columns."""
    spaced_rows: Sample | None
    """Up to 20,000 evenly spaced rows, if the task has a readout to fit on them."""
    spaced_numbers: Ints

    def without(self, row_numbers: Ints) -> "Supervised":
        """Hold out some rows, where each row is one supervision."""
        parts = persist([later(Part.without)(part, row_numbers) for part in self.parts])
        costs = compute([later(_total_cost)(part) for part in parts])
        return replace(self, parts=list(compress(parts, costs)), total_cost=sum(costs))


class _Census(NamedTuple):
    n_rows: int
    group_ids: Array | None = None
    targets: Targets | None = None


def partitions_of(sample: Sample, task: Task) -> list[Delayed]:
    """Cut the arguments of `fit` into delayed samples, each with the rows that its targets speak of."""
    if isinstance(sample.X, Partitions):
        return sample.X.samples
    return (samples_of if task.has_target_per_row else samples_of_pairs)(sample.X, sample.y, sample.options)


def describe_partitions(samples: list[Delayed], task: Task) -> tuple[list[Delayed], Targets, int]:
    """Read everything once. Return partitions that hold whole groups, their targets, and the number of rows."""
    report_progress("Reading", 0.0)
    counts = compute([later(_census, task, number)(sample) for number, sample in enumerate(samples)])
    *starts, n_rows = offsets_of(np.array([count.n_rows for count in counts])).tolist()
    samples = [later(_numbered, start)(sample) for start, sample in zip(starts, samples, strict=True)]
    samples = [sample for sample, count in zip(samples, counts, strict=True) if count.targets is not None]
    counts = [count for count in counts if count.targets is not None]
    if not counts:
        raise InputError("X has no rows, or none with a weight, in any partition. Pass at least two.")
    targets = task.merge([count.targets for count in counts])
    if counts[0].group_ids is not None:
        samples = regroup(samples, [count.group_ids for count in counts], partial(_groups_of, task))
    report_progress("Reading", 0.5)
    return samples, targets, n_rows


@dataclass(frozen=True)
class Supervisor:
    task: Task
    targets: Targets
    mapping: str | None
    check: Callable[[MatrixLike], Matrix]
    n_rows: int

    def supervise(self, samples: list[Delayed]) -> Supervised:
        found = [later(self._supervise_one, number)(sample) for number, sample in enumerate(samples)]
        kept = persist([later(itemgetter(field))(pair) for field in (0, 1) for pair in found])
        parts = kept[: len(found)]
        summaries = compute(kept[len(found) :])
        report_progress("Reading", 1.0)
        parts = [part for part, summary in zip(parts, summaries, strict=True) if summary is not None]
        summaries = [summary for summary in summaries if summary is not None]
        if not parts:
            raise NoPreferenceError(
                f"There is no preference to learn from in these {self.n_rows:,} rows. Check the target and the groups."
            )
        layouts = {(one.outline.n_labels, one.n_columns, *getattr(one.first_row, "columns", ())) for one in summaries}
        if len(layouts) > 1:
            raise InputError(
                "The partitions differ in their features or labels. Give all the same columns, in one order."
            )
        first = max(summaries, key=lambda one: one.outline.mapping[0])
        n_blocks = [one.n_blocks for one in summaries]
        margin = np.average([one.outline.margin for one in summaries], axis=0, weights=n_blocks)
        return replace(
            first,
            parts=parts,
            outline=replace(first.outline, margin=margin),
            n_blocks=sum(n_blocks),
            n_rows=max(one.n_rows for one in summaries),
            total_cost=sum(one.total_cost for one in summaries),
            dtype=min(one.dtype for one in summaries),
            spaced_rows=Sample.joined([one.spaced_rows for one in summaries]) if self._has_readout else None,
            spaced_numbers=np.concatenate([one.spaced_numbers for one in summaries]),
        )

    @property
    def _has_readout(self) -> bool:
        return self.task.calibrates or self.task.readout_decides

    def _supervise_one(self, number: int, sample: Sample) -> tuple[Part | None, Supervised | None]:
        options = dict(sample.options)
        row_numbers = options.pop(ROW_NUMBERS)
        try:
            with naming_partition(number):
                X = self.check(sample.X)
                preferences = self.task.preferences(sample.y, self.targets, **options)
                preferences = preferences if self.mapping is None else preferences.mapped(self.mapping)
                blocks = training_blocks(preferences, X.shape[0])
        except NoPreferenceError:
            return None, None
        one_block = blocks.subset(np.arange(len(blocks)) == blocks.mapping.argmax())
        margin = np.abs(blocks.margin).mean(keepdims=True)
        spaced = np.flatnonzero(row_numbers % sampling_stride(self.n_rows) == 0)
        summary = Supervised(
            parts=[],
            outline=replace(one_block, nodes=blocks.nodes[:0], repeats=blocks.repeats[:0], margin=margin),
            n_blocks=len(blocks),
            total_cost=blocks.total_cost(),
            n_rows=int(row_numbers.max()) + 1,
            n_columns=X.shape[1],
            dtype=X.dtype,
            first_row=take_rows(sample.X, [0]),
            spaced_rows=Sample(X, sample.y, options).take(spaced) if self._has_readout else None,
            spaced_numbers=row_numbers[spaced],
        )
        X = X if sparse.issparse(X) else np.ascontiguousarray(X)  # Or every pass would copy it.
        return Part(X, blocks, row_numbers), summary


def _census(task: Task, number: int, sample: Sample) -> _Census:
    if not sample.X.shape[0]:
        return _Census(0)
    with naming_partition(number):
        groups = _groups_of(task, sample)
        try:
            targets = task.describe(sample.y, **sample.options)
        except NoPreferenceError:  # All its weights are 0.
            return _Census(sample.X.shape[0])
        return _Census(sample.X.shape[0], None if groups is None else groups.ids, targets)


def _total_cost(part: Part) -> float:
    return part.blocks.total_cost()


def _groups_of(task: Task, sample: Sample) -> Groups | None:
    return task.groups(sample.X.shape[0], **sample.options)


def _numbered(start: int, sample: Sample) -> Sample:
    return replace(sample, options={ROW_NUMBERS: start + np.arange(sample.X.shape[0])} | sample.options)
