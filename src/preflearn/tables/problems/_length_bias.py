"""How far a model of texts merely counts their length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import spearmanr

from preflearn._utils.types import Floats
from preflearn.tables._examples import Examples


@dataclass(frozen=True)
class LengthBias:
    """A figure that the pairs cannot give is None."""

    accuracy_where_longer_won: float | None
    accuracy_elsewhere: float | None
    rank_correlation: float | None

    @classmethod
    def of(cls, parts: Sequence[tuple[Floats, Examples]], lengths: Floats) -> Self:
        """Each part has the scores of all the texts, and the comparisons to measure them on."""
        columns = []
        correlations = []
        for scores, examples in parts:
            sign = np.sign(examples.options["outcome"] - 0.5)
            weights = examples.options.get("pair_weight", 1.0) * np.abs(sign)
            is_right = (np.sign(scores[examples.y] @ [1, -1] * sign) + 1) / 2
            columns.append([is_right, weights, lengths[examples.y] @ [1, -1] * sign > 0])
            texts = np.unique(examples.y)
            if np.ptp(scores[texts]) and np.ptp(lengths[texts]):
                correlations.append(spearmanr(scores[texts], lengths[texts]).statistic)
        is_right, weights, is_longer = np.hstack(columns)
        longer, others = (
            float(is_right @ own / own.sum()) if own.any() else None
            for own in (weights * is_longer, weights * (1 - is_longer))
        )
        return cls(longer, others, float(np.mean(correlations)) if correlations else None)

    def notes(self) -> list[str]:
        kinds = {
            "where the longer text won": self.accuracy_where_longer_won,
            "where it did not": self.accuracy_elsewhere,
        }
        note = "It is right on " + ", and on ".join(
            f"{share:.0%} of the pairs {kind}" for kind, share in kinds.items() if share is not None
        )
        if self.rank_correlation is not None:
            note += f". Its score has a rank correlation of {self.rank_correlation:.2f} with length"
        return [f"{note}."]
