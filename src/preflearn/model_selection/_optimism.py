"""How much a held-out score is flattered by the choices that were made on the same rows.

Each resample of the held-out blocks makes the choice again, and the blocks that it left out score that choice
(Tsamardinos and others, 2018, "Bootstrapping the out-of-sample predictions"). No model is fitted again.
"""

from collections.abc import Callable, Sequence

import numpy as np

from preflearn._utils.types import Floats
from preflearn.model_selection._judge import Judge, Marks

_N_RESAMPLES = 300
# Where folds take turns, a chance likeness of two rows counts twice: in the fold of each, with the other learned. The
# mean score, and so the optimism, then varies more than the folds show: by √2 with many folds, and more with few.
_OF_TAKING_TURNS = 1.5


def optimism_of(
    judge: Judge, winner: Marks, tried: Sequence[Marks], choose: Callable[[Floats], int] = np.argmax
) -> float:
    """`choose` picks from a score for each model that was tried."""
    return resampled_optimism(winner.reported, tried, choose) * (_OF_TAKING_TURNS if judge.takes_turns else 1.0)


def resampled_optimism(stated: Floats, tried: Sequence[Marks], choose: Callable[[Floats], int] = np.argmax) -> float:
    """Take the winner's reported score by block, and treat the blocks as independent."""
    by_block = np.array([marks.by_block for marks in tried])
    reported = np.array([marks.reported for marks in tried])
    is_known = ~np.isnan(np.vstack([by_block, reported, stated])).any(axis=0)
    n_blocks = np.count_nonzero(is_known)
    if n_blocks < 2:
        return 0.0
    by_block = by_block[:, is_known]
    # A metric of whole folds need not be the mean of their pieces, and a resample of every block must choose as we did.
    offsets = np.array([marks.score for marks in tried]) - by_block.mean(axis=1)
    counts = np.random.default_rng(0).multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), _N_RESAMPLES)
    choices = [choose(scores) for scores in offsets + counts @ by_block.T / n_blocks]
    excess = stated[is_known] - reported[:, is_known][choices]
    return max(0.0, float(np.mean(excess, axis=0, where=counts == 0).mean()))
