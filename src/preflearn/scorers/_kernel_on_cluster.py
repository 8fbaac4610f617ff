"""Low-rank kernel features, made where the rows are. Only the support travels."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from preflearn import distributed
from preflearn._utils.sample import sampling_stride, stacked
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.scorers._kernel_factor import EXACT_ROWS, LOW_RANK, Kernel, KernelFactor, sampling_keys, scale_gamma

if TYPE_CHECKING:
    from preflearn.distributed import Delayed


class KernelParts(NamedTuple):
    parts: list[Delayed]
    factor: KernelFactor
    support: Ints
    support_vectors: Matrix


def gamma_of(parts: list[Delayed], n_rows: int) -> float:
    spaced = distributed.compute([distributed.later(_spaced_rows)(part, sampling_stride(n_rows)) for part in parts])
    # A row that is compared in several partitions counts once.
    distinct = np.unique(_stack_field(0, spaced), return_index=True)[1]
    return scale_gamma(_stack_field(1, spaced)[distinct])


def through_kernel(
    parts: list[Delayed], kernel: Kernel, n_components: int | str, rng: np.random.RandomState
) -> KernelParts:
    seeded = list(zip(parts, rng.randint(2**31 - 1, size=len(parts)).tolist(), strict=True))
    count = EXACT_ROWS + 1 if isinstance(n_components, str) else n_components
    keys = np.sort(
        np.concatenate(
            distributed.compute([distributed.later(_smallest_keys)(part, count, seed) for part, seed in seeded])
        )
    )
    if isinstance(n_components, str) and len(keys) > EXACT_ROWS:
        count = LOW_RANK
    drawn = [distributed.later(_drawn_rows)(part, keys[:count][-1], seed) for part, seed in seeded]
    numbers, candidates = (distributed.later(_stack_field, field)(drawn) for field in (0, 1))
    # The factor is a task too, so that a worker gets it once and not with every partition.
    factor = distributed.later(KernelFactor.on_sample, kernel)(candidates)
    mapped = [distributed.later(_through, kernel)(part, factor, candidates) for part in parts]
    numbers, candidates, factor, *mapped = distributed.persist([numbers, candidates, factor, *mapped])
    numbers, candidates, factor = distributed.compute([numbers, candidates, factor])
    return KernelParts(mapped, factor, numbers[factor.support], candidates[factor.support])


def _spaced_rows(part: distributed.Part, stride: int) -> tuple[Ints, Matrix]:
    assert part.row_numbers is not None
    rows = np.flatnonzero(part.row_numbers % stride == 0)
    return part.row_numbers[rows], part.features[rows]


def _smallest_keys(part: distributed.Part, count: int, seed: int) -> Floats:
    keys = np.sort(sampling_keys(part.row_costs(), np.random.RandomState(seed)))[:count]
    return keys[np.isfinite(keys)]


def _drawn_rows(part: distributed.Part, largest_key: float, seed: int) -> tuple[Ints, Matrix]:
    """Return the numbers of the rows whose sampling key is small enough, and the rows."""
    assert part.row_numbers is not None
    rows = np.flatnonzero(sampling_keys(part.row_costs(), np.random.RandomState(seed)) <= largest_key)
    return part.row_numbers[rows], part.features[rows]


def _stack_field(field: int, drawn: list[tuple[Ints, Matrix]]) -> Matrix:
    return stacked([found[field] for found in drawn])


def _through(kernel: Kernel, part: distributed.Part, factor: KernelFactor, candidates: Matrix) -> distributed.Part:
    return distributed.Part(factor.features_of(kernel, part.features, candidates[factor.support]), part.blocks)
