"""What the user told a job, and what it learned from the data. Model files store both by these names."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

Role = Literal[
    "target",
    "secondary",
    "group",
    "id",
    "weight",
    "count",
    "group_weight",
    "time",
    "position",
    "user",
    "item",
    "option",
    "person",
    "available",
]


@dataclass
class Settings:
    """The command's options. A job fills in each role's column once it has found it."""

    # Columns
    target: str | list[str] | None = None
    secondary: str | None = None
    group: str | None = None
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    group_weight: str | None = None
    time: str | None = None
    position: str | None = None
    user: str | None = None
    item: str | None = None
    option: str | None = None
    person: str | None = None
    available: str | None = None
    first: str | None = None
    second: str | None = None
    scores: str | None = None
    audit: str | None = None
    covariates: Sequence[str] = ()
    home: bool = False
    # Reading, where it holds for later files too
    na: Sequence[str] = ()
    joined_by: str | None = None
    # Features
    text: Sequence[str] = ()
    words: str | None = None
    match: Sequence[str] = ()
    embed: bool = False
    embedding_model: str | None = None
    category: Sequence[str] = ()
    ignore: Sequence[str] = ()
    columns: Sequence[str] = ()
    no_scale: bool = False
    # Tasks
    order: str | None = None
    single_group: bool = False
    equal_groups: bool = False
    costs: str | None = None
    negative: str | None = None
    arcs: str | None = None
    scheme: str | None = None
    coding: str | None = None
    epsilon: float | None = None
    click_rule: str | None = None
    position_bias: float | None = None
    feedback: str | None = None
    n_factors: int | None = None
    ridge: float | None = None
    half_life: float | None = None
    similar: bool = False
    # Choices and ordered logits
    answers: str | None = None
    by_option: Sequence[str] = ()
    no_constants: bool = False
    reference: Sequence[str] = ()
    segments: str | None = None
    price: str | None = None
    alpha: float | None = None
    shares: bool = False
    # Measuring
    measure: str | None = None
    k: int | None = None
    empty: str | None = None
    gain: str | None = None
    relevant: float | None = None
    # Predicting
    probabilities: bool = False
    accept: float | None = None
    places: int | None = None
    # Committees
    committee: bool = False
    chunk_size: int | None = None
    n_experts: int | None = None
    rule: str | None = None
    selection: str | None = None
    # Models and solvers
    model: str | None = None
    metric: str | None = None
    cv: int | None = None
    valid: str | None = None
    time_limit: float | None = None
    n_trees: int | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    ard: bool = False
    n_inducing: int | None = None
    C: float | None = None
    loss: str | None = None
    mapping: str | None = None
    kernel: str | None = None
    gamma: float | None = None
    degree: int | None = None
    n_components: int | None = None
    solver: str | None = None
    tol: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    random_state: int | None = None

    def given(self, *names: str) -> dict[str, Any]:
        """Return those of the named settings that are set."""
        return without_unset({name: getattr(self, name) for name in names})


@dataclass
class Learned:
    """What training found out about the targets. Once known it stays, so that pieces of the data agree."""

    labels: list[str] | None = None
    has_orderings: bool | None = None
    has_text_pairs: bool = False
    prompt_column: str | None = None
    """Of compared texts, if --match named it."""
    is_wide: bool = False
    """Whether choices came as a row each. `labels` then holds the options."""
    blanks: dict[str, list[str]] | None = None
    """For an attribute, the options that never have it."""
    references: list[str] | None = None
    folds_spaces: bool = False
    """Whether its labels and ids were read with their spaces folded."""
    estimate: dict[str, Any] | None = None
    """The fields of an `Estimate`."""
    n_rows: int | None = None
    files: dict[str, str] | None = None
    """The names of the training files, by their fingerprints."""
    correlated: list[list[Any]] | None = None
    """Pairs of features that move together, by number, each with its correlation."""
    importances: list[list[Any]] | None = None
    """Features by number, each with its share."""


def without_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Drop None, False and empty lists, but not the number 0."""
    return {name: value for name, value in options.items() if value is not False and value not in (None, (), [])}


def to_header(settings: Settings, learned: Learned) -> dict[str, Any]:
    return without_unset(asdict(settings) | asdict(learned))


def from_header(stored: dict[str, Any]) -> tuple[Settings, Learned]:
    options = dict(stored)
    learned = {name: options.pop(name) for name in asdict(Learned()) if name in options}
    return Settings(**options), Learned(**learned)
