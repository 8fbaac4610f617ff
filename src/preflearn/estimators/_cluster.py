"""Prepare a margin machine's training on Dask's workers, each partition through the task's own `_supervise`."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from preflearn._utils.arrays import offsets_of
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array
from preflearn.distributed import ClusterOracle, Delayed, Part, compute, later, persist, regroup, samples_of
from preflearn.estimators._training import Training, can_center
from preflearn.losses import Perceptron, resolve_loss
from preflearn.preferences import Blocks, training_blocks
from preflearn.scorers import gamma_of, sampling_stride, through_kernel
from preflearn.solvers import Oracle, Problem, center_of

if TYPE_CHECKING:
    from preflearn.estimators._margin_machine import MarginMachine

_ROW_NUMBERS = "row_numbers"


@dataclass(frozen=True)
class ClusterTraining(Training):
    """Its own problem has the layout of the parameters, but no rows and one block, which shows the mapping."""

    parts: list[Delayed]
    solver: ClassVar[str] = "newton"

    def open_oracle(self, problem: Problem) -> AbstractContextManager[Oracle]:
        return nullcontext(ClusterOracle(self.parts, problem.linear.model, problem.loss))


class _Census(NamedTuple):
    n_rows: int
    group_ids: Array | None = None
    survey: Any = None


class _Summary(NamedTuple):
    total_cost: float
    dtype: np.dtype
    outline: Blocks
    fitted: dict[str, Any]
    spaced_rows: Sample | None


def prepare_on_cluster(machine: "MarginMachine", X: Any, y: Any, options: dict[str, Any]) -> tuple[Training, Sample]:
    """Return the training, and up to 20,000 evenly spaced rows if the task calibrates on them."""
    check_cluster_settings(machine)
    report_progress("Reading", 0.0)
    samples, n_rows = _whole_groups(machine, samples_of(X, y, options))
    report_progress("Reading", 0.5)
    parts, summaries = _supervised(machine, samples, n_rows)
    report_progress("Reading", 1.0)
    blocks = max((summary.outline for summary in summaries), key=lambda outline: outline.mapping[0])
    model, n_columns = machine._label_model(blocks.n_labels), machine.n_features_in_
    dtypes, factor, center = [summary.dtype for summary in summaries], None, None
    if machine.kernel != "linear":
        machine.gamma_ = gamma_of(parts, n_rows) if isinstance(machine.gamma, str) else float(machine.gamma)
        parts, factor, machine.support_, machine.support_vectors_ = through_kernel(
            parts, machine._kernel, machine.n_components, check_random_state(machine.random_state)
        )
        n_columns, dtypes = len(factor.support), [np.dtype(np.float32)]
    if can_center(blocks, model):
        totals = np.sum(compute([later(Part.column_totals)(part) for part in parts]), axis=0)
        center = center_of(totals).astype(np.float32 if np.float32 in dtypes else np.float64)
        parts = persist([later(Part.centered)(part, center) for part in parts])
    outline = Part(np.zeros((0, n_columns)), blocks).problem(model, resolve_loss(machine.loss))
    spaced = [summary.spaced_rows for summary in summaries if summary.spaced_rows is not None]
    return ClusterTraining(outline, factor, center, parts), Sample.joined(spaced) if spaced else Sample(None, None, {})


def check_cluster_settings(machine: "MarginMachine") -> None:
    if machine.solver not in ("auto", "newton") or isinstance(resolve_loss(machine.loss), Perceptron):
        raise InputError("A cluster runs only the newton solver. Drop the solver setting, and the perceptron loss.")
    if machine.kernel == "precomputed":
        raise InputError("A precomputed kernel does not run on a cluster. Pass features, and the kernel as a function.")


def _whole_groups(machine: "MarginMachine", samples: list[Delayed]) -> tuple[list[Delayed], int]:
    """Read everything once, to settle what all partitions share and to find the groups that span several."""
    counts = compute([later(_census, copy.copy(machine), number)(sample) for number, sample in enumerate(samples)])
    samples = [sample for sample, count in zip(samples, counts, strict=True) if count.n_rows]
    counts = [count for count in counts if count.n_rows]
    if not counts:
        raise InputError("X has no rows in any partition. Pass at least two.")
    machine._settle([count.survey for count in counts])
    starts = offsets_of(np.array([count.n_rows for count in counts])).tolist()
    samples = [later(_numbered, start)(sample) for start, sample in zip(starts, samples, strict=False)]
    if counts[0].group_ids is not None:
        samples = regroup(samples, [count.group_ids for count in counts], copy.copy(machine)._groups_of)
    return samples, starts[-1]


def _census(machine: "MarginMachine", number: int, sample: Sample) -> _Census:
    if not sample.X.shape[0]:
        return _Census(0)
    with _naming_partition(number):
        groups = machine._groups_of(sample)
        return _Census(sample.X.shape[0], None if groups is None else groups.ids, machine._survey(sample))


def _numbered(start: int, sample: Sample) -> Sample:
    return replace(sample, options=sample.options | {_ROW_NUMBERS: start + np.arange(sample.X.shape[0])})


def _supervised(machine: "MarginMachine", samples: list[Delayed], n_rows: int) -> tuple[list[Delayed], list[_Summary]]:
    """Leave a `Part` on the workers for each sample that has a preference, and fit what `_supervise` fits."""
    on_worker = copy.copy(machine)
    on_worker._sees_partition = True
    found = [later(_supervise, on_worker, number, n_rows)(sample) for number, sample in enumerate(samples)]
    kept = persist([later(itemgetter(field))(pair) for field in (0, 1) for pair in found])
    useful = [pair for pair in zip(kept, compute(kept[len(found) :]), strict=False) if pair[1] is not None]
    if not useful:
        raise NoPreferenceError(
            f"There is no preference to learn from in these {n_rows:,} rows. Check the target and the groups."
        )
    parts, summaries = map(list, zip(*useful, strict=True))
    shapes = {
        (one.outline.n_labels, one.fitted["n_features_in_"], *one.fitted.get("feature_names_in_", ()))
        for one in summaries
    }
    if len(shapes) > 1:
        raise InputError("The partitions differ in their features or labels. Give all the same columns, in one order.")
    machine.__dict__ |= summaries[0].fitted
    machine.total_cost_ = sum(summary.total_cost for summary in summaries)
    return parts, summaries


def _supervise(machine: "MarginMachine", number: int, n_rows: int, sample: Sample) -> tuple[Any, _Summary | None]:
    machine, options = copy.copy(machine), dict(sample.options)
    row_numbers = options.pop(_ROW_NUMBERS)
    try:
        with _naming_partition(number):
            X, preferences = machine._supervise(sample.X, sample.y, **options)
            blocks = training_blocks(machine._mapped(preferences), X.shape[0])
    except NoPreferenceError:
        return None, None
    one_block = blocks.subset(np.arange(len(blocks)) == blocks.mapping.argmax())
    spaced = np.flatnonzero(row_numbers % sampling_stride(n_rows) == 0)
    summary = _Summary(
        blocks.total_cost(),
        X.dtype,
        replace(one_block, nodes=blocks.nodes[:0], repeats=blocks.repeats[:0]),
        {name: value for name, value in vars(machine).items() if name.endswith("_")},
        replace(sample, options=options).take(spaced) if machine._calibrates else None,
    )
    X = X if sparse.issparse(X) else np.ascontiguousarray(X)  # Or every pass would copy it.
    return Part(X, blocks, None if machine.kernel == "linear" else row_numbers), summary


@contextmanager
def _naming_partition(number: int) -> Iterator[None]:
    try:
        yield
    except NoPreferenceError:
        raise
    except ValueError as error:
        raise InputError(f"In partition {number}: {error}") from error
