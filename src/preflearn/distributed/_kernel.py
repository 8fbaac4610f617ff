"""Low-rank kernel features, made where the rows are. Only the support travels."""

from typing import NamedTuple

import numpy as np

from preflearn._sample import stacked
from preflearn._types import Ints, Matrix
from preflearn.distributed._part import Part
from preflearn.distributed._partitions import Delayed, compute, later, persist
from preflearn.scorers._kernel import EXACT_ROWS, LOW_RANK, Kernel, KernelFactor, sampling_stride, scale_gamma


class KernelParts(NamedTuple):
    parts: list[Delayed]
    factor: KernelFactor
    support: Ints
    support_vectors: Matrix


def gamma_of(parts: list[Delayed], n_rows: int) -> float:
    return scale_gamma(stacked(compute([later(Part.spaced_rows)(part, sampling_stride(n_rows)) for part in parts])))


def through_kernel(
    parts: list[Delayed], kernel: Kernel, n_components: int | str, rng: np.random.RandomState
) -> KernelParts:
    seeded = list(zip(parts, rng.randint(2**31 - 1, size=len(parts)).tolist(), strict=True))
    count = EXACT_ROWS + 1 if isinstance(n_components, str) else n_components
    times = np.sort(np.concatenate(compute([later(Part.best_times)(part, count, seed) for part, seed in seeded])))
    if isinstance(n_components, str) and len(times) > EXACT_ROWS:
        count = LOW_RANK
    finishers = [later(Part.finishers)(part, times[:count][-1], seed) for part, seed in seeded]
    numbers, candidates = (later(_stack_field, field)(finishers) for field in (0, 1))
    # The factor is a task too, so that a worker gets it once and not with every partition.
    factor = later(KernelFactor.on_sample, kernel)(candidates)
    mapped = [later(_through, kernel)(part, factor, candidates) for part in parts]
    numbers, candidates, factor, *mapped = persist([numbers, candidates, factor, *mapped])
    numbers, candidates, factor = compute([numbers, candidates, factor])
    return KernelParts(mapped, factor, numbers[factor.support], candidates[factor.support])


def _stack_field(field: int, finishers: list[tuple[Ints, Matrix]]) -> Matrix:
    return stacked([found[field] for found in finishers])


def _through(kernel: Kernel, part: Part, factor: KernelFactor, candidates: Matrix) -> Part:
    return Part(factor.features_of(kernel, part.features, candidates[factor.support]), part.blocks)
