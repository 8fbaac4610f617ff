"""What to predict, and what to measure."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Columns, Count, Options, Value
from preflearn.io import Reading as Reading

PositionBias = Annotated[Any, Value("auto|X")]


def as_position_bias(value: Any) -> Any:
    """Return an exponent as a number, and None for "auto". A model's `examination_` stays as it is."""
    if value is None or value == "auto" or callable(value):
        return None if value == "auto" else value
    with suppress(TypeError, ValueError):
        if 0 <= float(value) <= 10:
            return float(value)
    raise InputError(f"`position_bias` must be auto, or an exponent from 0 to 10; got {value!r}.")


@dataclass(frozen=True, kw_only=True, repr=False)
class Predicting(Options):
    """The options of `TableModel.predict_table`."""

    common = ("top", "sort", "explain", "probabilities", "accept")

    top: Annotated[int | None, Value("K", least=1)] = None
    """Keep the K best rows of each group, labels of each row, or items of each user, best first."""
    sort: bool = False
    """Put each list best first."""
    explain: Count = None
    """Name the N features that weighed most."""
    probabilities: bool = False
    """Add each answer's chance."""
    accept: Annotated[float | None, Value("P")] = None
    """Mark the surest answers, of which this share should be right, such as 0.9."""
    places: Annotated[int | None, Value("K", least=1)] = None
    """For rank and select: each pool has K places, so its chances sum to K."""
    shares: bool = False
    """For choice: each option's share of all the sets."""
    sweep: Column = None
    """For choice: each option's share as this attribute of it takes each value. For a price, its demand curve."""
    by: Column = None
    """For shares: split them by this trait of the respondents."""
    traits: Annotated[Any, Value("FILE")] = None
    """For `by`: a row per respondent, if the survey lacks their traits."""
    new_people: bool = False
    """For choice: these are not the people of the training data, even if their ids are."""
    similar: bool = False
    """For recommend: items like the listed ones."""
    among: Annotated[Any, Value("FILE")] = None
    """For recommend: the only items that may be recommended."""

    shows_values_: bool = False
    """Whether reasons give the row's own values, for people to read."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.accept is not None and not 0 < self.accept < 1:
            raise InputError(f"`accept` takes a precision between 0 and 1, such as 0.9; got {self.accept:g}.")

    @property
    def wants_chances(self) -> bool:
        return bool(self.given("probabilities", "accept", "places"))


@dataclass(frozen=True, kw_only=True, repr=False)
class Measuring(Options):
    """The options of `TableModel.evaluate` and `compare`."""

    title = "Metrics"
    common = ("metric", "k", "audit")

    metric: str | None = None
    """Only this metric, such as ndcg@20 or map."""
    k: Annotated[int | None, Value("K", least=1)] = None
    """For lists: how many places count."""
    audit: Columns = ()
    """For rank and select: show selection rates by this column."""
    empty: Literal["skip", "zero", "one"] | None = None
    """What a query with nothing relevant counts as. By default skip; in a TREC run, zero."""
    gain: Literal["exponential", "linear"] | None = None
    """What a grade is worth in NDCG. Not for a TREC run."""
    relevant: Annotated[float | None, Value("GRADE")] = None
    """The lowest grade that is relevant."""
    missing: Literal["zero", "skip"] | None = None
    """What a judged query counts as if a TREC run lacks it. By default zero."""
    new_people: bool = False
    """For choice: these are not the people of the training data, even if their ids are."""
    position_bias: PositionBias = None
    """For clicks: a row is seen with the chance 1 / position^X. By default auto, which learns it from these rows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "position_bias", as_position_bias(self.position_bias))

    @property
    def full_metric(self) -> str | None:
        """The metric's full name, with its cut-off."""
        from preflearn.metrics import full_name

        if self.metric is None:
            return None
        if self.k is not None and "@" in self.metric:
            raise InputError(f"{self.metric} has its cut-off already. Leave out `k`.")
        return full_name(self.metric) + (f"@{self.k}" if self.k else "")
