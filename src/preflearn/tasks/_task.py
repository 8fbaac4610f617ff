"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from preflearn._utils.types import Floats, Mask
from preflearn.losses import Loss
from preflearn.preferences import Preferences
from preflearn.targets import Groups


@dataclass(frozen=True)
class Targets:
    """What a task learns from y alone, such as its labels. An estimator shows the fields that end in `_`."""


@dataclass(frozen=True)
class Readout:
    """What a task learns from fitted scores, such as cuts and calibration. An estimator shows its fields too."""

    def moved(self, before: Floats, after: Floats) -> Self:
        """Return the same readout for thresholds that have moved, as they do with each chunk of a stream."""
        return self


class Task(ABC):
    """Says which preferences the targets mean, and how scores are read. It is immutable, and never sees X.

    Scores have a column per label. `options` are the further arguments of `fit`, such as `sample_weight`.
    """

    targets_type: ClassVar[type[Targets]] = Targets
    readout_type: ClassVar[type[Readout]] = Readout
    smooth_loss: ClassVar[str] = "logistic"
    """For scorers that need a curvature, where the user has not chosen."""
    has_target_per_row: ClassVar[bool] = True
    may_gather: ClassVar[bool] = True
    """Whether Dask's rows are gathered into memory for a fit that a cluster cannot run. If not, it is refused."""
    readout_decides: ClassVar[bool] = False
    """Whether `predict` depends on the readout."""

    def describe(self, y: Any, known: Any = None, **options: Any) -> Any:
        """Return the `Targets` of some rows. In a stream, `known` holds those of the earlier chunks."""
        return Targets()

    def merge(self, parts: Sequence[Any]) -> Any:
        """Return the `Targets` of all the rows from those of their parts, if together they have something to teach."""
        return parts[0]

    def check_partitions(self, mapping: str | None, loss: Loss) -> None:
        """Refuse, if the risk of all the targets is not the sum of their partitions' risks."""
        return

    def groups(self, n_rows: int, **options: Any) -> Groups | None:
        """Return the groups whose rows are compared with each other, and so must stay together."""
        return None

    @abstractmethod
    def preferences(self, y: Any, targets: Any, **options: Any) -> Preferences: ...

    def held_out(self, y: Any, rng: np.random.RandomState, **options: Any) -> Mask | None:
        """Flag some rows, if `readout` must have scores from a model that has not seen them."""
        return None

    @property
    def calibrates(self) -> bool:
        """Whether `readout` takes the training scores where no held-out ones are at hand."""
        return False

    def plain_readout(self, thresholds: Floats, targets: Any) -> Readout:
        """Return the readout that follows from the thresholds alone."""
        return Readout()

    def readout(self, scores: Floats, thresholds: Floats, y: Any, targets: Any, **options: Any) -> Readout:
        return self.plain_readout(thresholds, targets)

    def predict(self, scores: Floats, thresholds: Floats, targets: Any, readout: Any) -> Any:
        """Return the answer for each row: by default its scores."""
        return scores[:, 0] if scores.shape[1] == 1 else scores
