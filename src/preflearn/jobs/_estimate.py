"""How good a model is on rows that it has not seen, and how to say so."""

from dataclasses import dataclass
from typing import NamedTuple

from preflearn.metrics import is_less_better
from preflearn.model_selection import Scoring

_LEAST_GAIN = 0.01  # The share of a baseline's error that a model must remove.


class Headline(NamedTuple):
    """The metric that sums a model up."""

    name: str
    scoring: Scoring = None
    """By default the estimator's own `score`."""


@dataclass(frozen=True)
class Estimate:
    """A model file keeps its fields. Scores are higher for better, so errors are negated."""

    metric: str
    score: float
    bounds: tuple[float, float] | list[float] | None
    baselines: dict[str, float]
    """The scores of rules that need no model, by names that complete "against 0.5 for"."""
    tested_on: str
    chose_the_model: bool

    def beats(self, baseline: float) -> bool:
        perfect = 0.0 if is_less_better(self.metric) else 1.0
        return self.score - baseline > _LEAST_GAIN * (perfect - baseline)

    def sentence(self) -> str:
        def shown(score: float) -> float:
            return abs(score) if is_less_better(self.metric) else score

        text = f"{self.metric.replace('_', ' ')} {shown(self.score):.3f}"
        if self.bounds is not None:
            text += " (95%: {:.3f} to {:.3f})".format(*sorted(map(shown, self.bounds)))
        if self.baselines:
            text += ", against " + " and ".join(f"{shown(one):.3f} for {name}" for name, one in self.baselines.items())
        return f"On {self.tested_on}: {text}."

    def lines(self) -> list[str]:
        caveat = "The same rows chose the model's settings, so this flatters it a little."
        return [self.sentence(), caveat] if self.chose_the_model else [self.sentence()]
