"""What to train, apart from the task: the kind of model, its settings, and how to test it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Columns, Count, Options, Value
from preflearn.tables._features import Features

Format = Literal["onnx", "json", "sql", "solr", "elasticsearch"]

_OF_ANY = ("loss", "mapping", "jobs", "seed")
_OF_LINEAR = (*_OF_ANY, "C", "kernel", "solver", "tol", "max_iter")
KINDS = {
    "auto": (*_OF_ANY, "increasing", "decreasing"),
    "linear": _OF_LINEAR,
    "kernel": (*_OF_LINEAR, "gamma", "degree", "components"),
    "trees": (*_OF_ANY, "trees", "increasing", "decreasing"),
    "gp": ("ard", "inducing", "seed"),
    "factors": ("loss", "seed"),
    "item-to-item": ("seed",),
}
"""Each kind of model, with the hyperparameters that it takes."""
KINDS_BY_FORMAT = {
    "onnx": ("linear", "kernel", "trees", "average"),
    "json": ("linear",),
    "sql": ("linear",),
    "solr": ("linear", "trees"),
    "elasticsearch": ("linear", "trees"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Hyperparameters(Options):
    """Settings of one kind of model. Giving one implies that kind."""

    title = "Settings of one kind of model"

    C: float | None = None
    """The weight of the loss, for a linear or kernel model. By default it is tuned."""
    kernel: Literal["linear", "rbf", "poly"] | None = None
    """By default rbf, for a kernel model."""
    gamma: float | None = None
    """For rbf and poly: higher is less smooth. By default it is tuned with C."""
    degree: Count = None
    """For poly. By default 3."""
    components: Count = None
    """The most rows that a kernel keeps."""
    solver: Literal["auto", "newton", "dual", "online"] | None = None
    """For a linear or kernel model."""
    tol: float | None = None
    """The relative duality gap to stop at. By default 0.001."""
    max_iter: Count = None
    """The most iterations. By default 300."""
    trees: Count = None
    """How many trees. By default they stop early."""
    increasing: Columns = ()
    """For trees and individual tastes: more of it never lowers the score."""
    decreasing: Columns = ()
    """For trees and individual tastes: more of it never raises the score."""
    ard: bool = False
    """For gp: one length scale per feature."""
    inducing: Count = None
    """For gp: the number of inducing points."""
    loss: Literal["hinge", "squared_hinge", "logistic", "softmax", "exponential", "sigmoid", "perceptron"] | None = None
    """The loss of a preference's margin."""
    mapping: Literal["disagreement", "domination", "dominated", "identity"] | None = None
    """Which mistakes count."""
    jobs: int | None = None
    """Threads; -1 for all cores."""
    seed: int | None = None
    """The random seed. By default 0."""

    def parameters(self) -> dict[str, Any]:
        """Return those that are given, and that an estimator takes itself, by its names for them."""
        names = {"components": "n_components", "inducing": "n_inducing", "jobs": "n_jobs", "seed": "random_state"}
        of_trees = ("trees", "increasing", "decreasing")
        return {names.get(name, name): value for name, value in self.given().items() if name not in of_trees}


@dataclass(frozen=True, kw_only=True, repr=False)
class Search(Options):
    """Which models to try, and how to test them."""

    title = "The model"
    common = ("model", "metric", "time_limit", "baseline")

    model: Annotated[Any, Value("KIND")] = "auto"
    """By default auto, which tries several kinds and keeps the best."""
    metric: str | None = None
    """What to tune for and report, such as ndcg@10 or mae."""
    time_limit: Annotated[float | None, Value("SECONDS")] = None
    """Cut auto's search short, to end at about this time."""
    baseline: Column = None
    """Scores or answers that you have already, for the model to beat. They are no feature."""
    cv: Annotated[int | None, Value("N", least=0)] = None
    """The folds to tune and test on; 0 to hold nothing out."""
    for_format: Format | None = None
    """Try only what export can write in this format."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Cluster(Options):
    """A Dask cluster, to train on Parquet files that only its workers read in full."""

    title = "Clusters"

    workers: Count = None
    """Start a local cluster of N workers."""
    worker_memory: Annotated[str | None, Value("SIZE")] = None
    """Each worker's limit, such as 4GB."""
    scheduler: Annotated[str | None, Value("ADDRESS")] = None
    """Train on this running cluster."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler is not None and self.workers is not None:
            raise InputError("`scheduler` uses a running cluster, and `workers` starts a new one. Drop one of them.")
        if self.worker_memory is not None and self.workers is None:
            raise InputError("`worker_memory` needs `workers`. Add that, or drop it.")


@dataclass(frozen=True)
class Recipe:
    search: Search = field(default_factory=Search)
    features: Features = field(default_factory=Features)
    hyperparameters: Hyperparameters = field(default_factory=Hyperparameters)

    def given(self) -> dict[str, Any]:
        return self.search.given() | self.features.given() | self.hyperparameters.given()

    @property
    def estimator(self) -> Any:
        """The estimator to fit as it is set, if the user gave one."""
        return None if isinstance(self.search.model, str) else self.search.model

    def kind(self, kinds: Sequence[str]) -> str | None:
        """Return the kind that is named, or else the first that takes what is given. An estimator has none."""
        named = self.search.model
        given = self.hyperparameters.given()
        if self.estimator is not None:
            if given:
                raise InputError(f"The model is an estimator, so set its own parameters, and leave out `{min(given)}`.")
            return None
        if named != "auto" and named not in kinds:
            raise InputError(f"`model={named!r}` does not apply to this task. Use one of {', '.join(kinds)}.")
        for kind in kinds if named == "auto" else [named]:
            if not self._refused_by(kind):
                return kind
        clashing = self._refused_by(named) if named != "auto" else min(map(self._refused_by, kinds), key=len)
        takers = " or ".join(f"`model={kind!r}`" for kind in kinds if clashing[0] not in self._refused_by(kind))
        others = "the other settings" if named == "auto" else f"`model={named!r}`"
        raise InputError(f"`{clashing[0]}` does not go with {others}. Leave it out, or use {takers}.")

    def _refused_by(self, kind: str) -> list[str]:
        refused = [name for name in self.hyperparameters.given() if name not in KINDS[kind]]
        kernel = self.hyperparameters.kernel
        if kind in ("linear", "kernel") and kernel is not None and (kernel == "linear") != (kind == "linear"):
            refused.append("kernel")
        if kind != "auto" and self.search.time_limit is not None:
            refused.append("time_limit")
        return refused
