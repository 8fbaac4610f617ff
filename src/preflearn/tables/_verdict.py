"""How good a model is, against what, and how surely."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from preflearn import metrics

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Rival:
    """A rule or a column, set against the model on the same rows."""

    name: str
    score: float
    lead: float
    """How far the model is ahead. It is negative if the model is behind."""
    p_value: float | None
    """Of a paired test, corrected for the number of rivals. None if the rows are too few."""

    @property
    def differs(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Verdict:
    """A model's score on rows that it has not seen, beside its rivals'."""

    metric: str
    score: float
    bounds: Sequence[float] | None
    """The 95% interval."""
    rivals: Sequence[Rival]
    """The first is the baseline: the best rule that needs no model."""
    tested_on: str

    @property
    def beats_baseline(self) -> bool:
        return bool(self.rivals) and self.rivals[0].differs and self.rivals[0].lead > 0

    def no_surer_than(self, other: Self) -> Self:
        """Stretch the interval's worse end to the other's."""
        if self.bounds is None or other.bounds is None:
            return self
        lower, upper = self.bounds
        if metrics.named_metric(self.metric).sign > 0:
            return replace(self, bounds=[min(lower, other.bounds[0]), upper])
        return replace(self, bounds=[lower, max(upper, other.bounds[1])])

    def lines(self) -> list[str]:
        figures = f"On {self.tested_on}: {metrics.spoken(self.metric)} {self.score:.3f}"
        if self.bounds is not None:
            figures += " (95%: {:.3f} to {:.3f})".format(*self.bounds)
        if self.rivals:
            figures += ", against " + _joined([f"{rival.score:.3f} for {rival.name}" for rival in self.rivals])
        return [*self._judgement(), f"{figures}."]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"lines": self.lines()}

    def _judgement(self) -> list[str]:
        tested = [rival for rival in self.rivals if rival.p_value is not None]
        outcomes = {
            "is worse than": _joined([rival.name for rival in tested if rival.differs and rival.lead < 0]),
            "cannot be told from": _joined([rival.name for rival in tested if not rival.differs], "or"),
            "beats": _joined([rival.name for rival in tested if rival.differs and rival.lead > 0]),
        }
        clauses = [f"{verb} {names}" for verb, names in outcomes.items() if names]
        return [f"The model {'. It '.join(clauses)}."] if clauses else []


def _joined(names: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
