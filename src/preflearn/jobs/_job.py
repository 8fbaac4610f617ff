"""What all jobs share: the settings, the features, and fitting with or without tuning."""

import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, get_args

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from preflearn._utils.errors import InputError, counted
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import MarginMachine, explain, fit_calibration
from preflearn.io import FileError, Table, fold_spaces, listed
from preflearn.jobs._chances import CHANCE_SETTINGS, acceptance_line, require_chances
from preflearn.jobs._estimate import Estimate, Headline
from preflearn.jobs._evaluation import Evaluation, shuffled
from preflearn.jobs._features import feature_names, features_for, require_reasons
from preflearn.jobs._held_out import held_out_score
from preflearn.jobs._models import SEARCH_SETTINGS, check_model_settings, fit_model, set_scorer, splits_for, stops_early
from preflearn.jobs._settings import Learned, Role, Settings, to_header
from preflearn.jobs._text_settings import TEXT_SETTINGS, text_parameters
from preflearn.model_selection import FoldModel, HeldOutScore, compares_pairs, last_step
from preflearn.preprocessing import TableEncoder
from preflearn.targets import Groups

MACHINE_SETTINGS = (
    "C",
    "loss",
    "mapping",
    "kernel",
    "gamma",
    "degree",
    "n_components",
    "solver",
    "tol",
    "max_iter",
    "n_jobs",
    "random_state",
    *SEARCH_SETTINGS,
    *CHANCE_SETTINGS,
)
GP_SETTINGS = ("ard", "n_inducing")
ENCODER_SETTINGS = ("ignore", "columns", "category", "no_scale", *TEXT_SETTINGS)


@dataclass(frozen=True)
class Results:
    """The outcome of `predict`."""

    columns: dict[str, Any]
    rows: Ints | None = None
    """The input row of each result, unless there is one result per row."""
    labels: Ints | None = None
    """The score that each result is about, unless that is its row's best."""


@dataclass(frozen=True)
class TrainingSet:
    """The arguments of a fit, before the features are encoded."""

    table: Table
    """The rows that count."""
    machine: Any
    y: Any
    options: dict[str, Any]
    """Further arguments of `fit`."""
    reserved: list[str | None]
    """The columns that are no features."""
    groups: Array | None = None
    """An id per target, where targets belong together although `fit` takes no groups."""


@dataclass
class Job(ABC):
    """Connects a task's tables to its estimator."""

    task: str
    settings: Settings = field(default_factory=Settings)
    learned: Learned = field(default_factory=Learned)
    items: Table | None = None
    """A second table that the rows refer to by id."""

    accepts: ClassVar[tuple[str, ...]] = ()
    has_label_sets: ClassVar[bool] = False
    tuned_losses: ClassVar[tuple[str, ...] | None] = None
    """Those to choose from unless --loss is given. By default the estimator's own serves."""
    own_headline: ClassVar[Headline] = Headline("accuracy")

    def header(self) -> dict[str, Any]:
        """Return what the model file keeps of this job."""
        return {"task": self.task, "settings": to_header(self.settings, self.learned)}

    def training_set(self, table: Table) -> TrainingSet:
        raise NotImplementedError

    def begin(self, table: Table) -> None:
        """Prepare to train anew. Refuse a column's flag for data that has no such column."""
        self.learned.folds_spaces = True
        for role, name in self.settings.given(*get_args(Role)).items():
            if table.matrix is not None and name != table.roles.get(role):
                raise FileError(
                    table.path,
                    f"--{role.replace('_', '-')} names a column, but this format has none. Leave it out: queries, "
                    "weights and positions come from the lines, or from FILE.query, FILE.weight and FILE.position.",
                )

    def train(self, table: Table) -> Pipeline:
        data = self.training_set(table)
        encoder, X = self.encode(data.table, *data.reserved)
        return self.fit(data, encoder, X, self.splits(data, table))

    def splits(self, data: TrainingSet, table: Table) -> Any:
        """Return the `cv` to tune and test on."""
        return splits_for(self.settings, data.table, data.options.get("groups"))

    def required_rows(self, table: Table) -> Ints:
        """Return the rows that a sample must include for `training_set` to learn all the labels."""
        return np.zeros(0, dtype=np.int64)

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        """Return results beside the ids of the input, and optionally the features behind each."""
        X, machine = features_for(model, table), last_step(model)
        found = self.results(machine, X, table, top)
        rows = np.arange(len(table)) if found.rows is None else found.rows
        carried = self.carried_columns(table, "group", "id")
        if found.rows is not None and not carried:
            carried = {"row": pl.Series(table.first_row + 1 + np.arange(len(table)))}
        columns = dict(found.columns)
        if self.settings.given(*CHANCE_SETTINGS, "places"):
            columns |= self.chance_columns(machine, X, table, found)
        if n_reasons is not None:
            require_reasons(machine, "--explain")
            reasons = explain(machine, X[rows], label=found.labels, k=n_reasons, feature_names=feature_names(model))
            columns["because"] = [", ".join(f"{name} {term:+.3f}" for name, term in row) for row in reasons]
        # The input's own columns give way if a name is taken.
        carried = {f"input_{name}" if name in columns else name: column for name, column in carried.items()}
        if found.rows is not None:
            carried = {name: column[rows] for name, column in carried.items()}
        return pl.DataFrame(carried | {name: pl.Series(values) for name, values in columns.items()})

    def chance_columns(self, machine: Any, X: Matrix, table: Table, found: Results) -> dict[str, Any]:
        """Return what --probabilities and --accept add. For items, that is the chance to beat the middle one."""
        require_chances(machine)
        if self.settings.accept is not None:
            raise InputError("--accept needs answers that are right or wrong, and these rows are no comparisons.")
        rows = np.arange(X.shape[0]) if found.rows is None else found.rows
        middle = np.argsort(machine.predict(X), kind="stable")[X.shape[0] // 2]
        return {"probability": machine.predict_pair_proba(X, np.column_stack([rows, np.full(len(rows), middle)]))}

    def predicts_in_parts(self, top: int | None) -> bool:
        """Say whether a row's result depends on no other rows than those of its `groups`."""
        return False

    def groups(self, table: Table) -> pl.Series | None:
        return None

    def names(self, cells: pl.Series) -> pl.Series:
        return fold_spaces(cells) if self.learned.folds_spaces else cells

    @abstractmethod
    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results: ...

    @abstractmethod
    def evaluate(self, model: Any, table: Table) -> Evaluation: ...

    def row_names(self, table: Table) -> pl.Series:
        """Return each row's id, or else its number from 1."""
        return next(iter(self.carried_columns(table, "id").values()), pl.Series("row", np.arange(1, len(table) + 1)))

    def measure(self, model: Any, table: Table) -> Evaluation:
        """Evaluate, and name the units if they are the rows."""
        found = self.evaluate(model, table)
        if found.ids is None and found.n_units == len(table):
            found = replace(found, ids=self.row_names(table))
        return found if self.settings.measure is None else found.only(self.settings.measure)

    def units(self, table: Table) -> Array:
        """Return an id per row, shared by the rows that a sample must keep together."""
        return np.arange(len(table))

    def describe(self, model: Any) -> str:
        """Say in a few words what training arrived at."""
        machine = last_step(model)
        columns = self.settings.given("target", "group")
        facts = [f"{role} {listed(np.atleast_1d(names), 4)}" for role, names in columns.items()]
        facts.append(counted(machine.n_features_in_, "features"))
        if hasattr(machine, "log_evidence_"):
            return ", ".join([*facts, f"kernel {machine.kernel_}", f"log evidence {machine.log_evidence_:.2f}"])
        if self.settings.model == "auto":
            kind, loss, detail = machine.search_.filter("chosen").row(0)[:3]
            return ", ".join([*facts, f"{kind} ({detail}) with the {loss} loss"])
        if self.settings.model == "trees":
            return ", ".join([*facts, f"{counted(machine.n_iter_, 'rounds')} of trees"])
        if self.tuned_losses and self.settings.loss is None:
            facts.append(f"loss {machine.loss}")
        facts.append(f"C={machine.C:g}")
        if hasattr(machine, "gamma_"):
            facts.append(f"gamma={machine.gamma_:.3g}")
        if machine.duality_gap_ is not None:
            facts.append(f"duality gap {machine.duality_gap_:.1e}")
        return ", ".join(facts)

    def score_names(self) -> list[str] | None:
        """Return the name of each score of a row, unless the estimator knows them itself or gives just one."""
        targets = self.settings.target
        return self.learned.labels or (targets if isinstance(targets, list) and len(targets) > 1 else None)

    def summary(self, model: Any) -> pl.DataFrame | None:
        """Return the table of estimates, for a model whose estimates are its result."""
        return None

    def refuse_reasons(self, n_reasons: int | None) -> None:
        if n_reasons is not None:
            raise InputError(f"--explain does not apply to the task {self.task}. Leave it out.")

    def optional_column(self, table: Table, role: Role, *usual_names: str) -> str | None:
        """Find a role's column: as the format marks it, as the user named it, or by a usual name."""
        named = getattr(self.settings, role)
        if role in table.roles:
            found = table.roles[role]
        elif named is not None and table.matrix is None:
            found = table.require(named)
        else:
            found = table.find(*usual_names)
        if found is not None:
            setattr(self.settings, role, found)
        return found

    def column(self, table: Table, role: Role, *usual_names: str, remedy: str = "") -> str:
        found = self.optional_column(table, role, *usual_names)
        if found is None:
            flag = role.replace("_", "-")
            raise FileError(
                table.path, f"name the {flag} column with --{flag}{remedy}. The columns are {listed(table.columns)}."
            )
        return found

    def carried_columns(self, table: Table, *roles: Role) -> dict[str, pl.Series]:
        """Return the columns, of those that the table has, by which a reader matches results to rows."""
        names = (table.roles.get(role) or table.find(getattr(self.settings, role) or "") for role in roles)
        return {name: table.text(name) for name in names if name is not None}

    def encode(self, table: Table, *reserved: str | None, **options: Any) -> tuple[TableEncoder, Matrix]:
        """Learn features from every column that has no other role."""
        if table.matrix is not None and (
            given := self.settings.given("ignore", "columns", "category", "text", "match")
        ):
            raise FileError(
                table.path, f"--{min(given)} applies to named columns, not SVMlight features. Leave it out."
            )
        of_texts, categories = text_parameters(self.settings, table), table.expand(*self.settings.category)
        ignored = [*filter(None, reserved), *table.expand(*self.settings.ignore)]
        if self.settings.columns:
            chosen = {*table.expand(*self.settings.columns), *of_texts["texts"], *categories}
            ignored += [name for name in table.columns if name not in chosen]
        for name in table.roles.get("folders", ()):  # A folder such as run=7 above all the files is no feature.
            values = {source.roles.get("folders", {}).get(name) for source in table.sources}
            if len(values) == 1 or None in values:
                ignored.append(name)
        encoder = TableEncoder(
            ignore=ignored,
            categories=[*categories, *table.roles.get("categories", ())],
            scale=not self.settings.no_scale,
            **of_texts,
            **options,
        )
        return encoder, encoder.fit_transform(table)

    def choose(self, machine: Any, process: Any) -> Any:
        """Return the estimator that --model names, unless a setting was given that only the other has."""
        is_gp = self.settings.model == "gp"
        chosen = process if is_gp else machine
        for name in self.settings.given(*MACHINE_SETTINGS, "coding", *GP_SETTINGS):
            if name in SEARCH_SETTINGS:
                continue
            if name not in chosen.get_params() or (is_gp and name == "kernel"):
                raise InputError(
                    f"The setting {name} {'does not apply to' if is_gp else 'needs'} --model gp. Drop one."
                )
        return chosen

    def configure(self, machine: Any, encoder: TableEncoder) -> Any:
        if self.settings.model == "gp" and isinstance(machine, MarginMachine):
            raise InputError(f"--model gp does not apply to the task {self.task}. Leave it out.")
        check_model_settings(self.settings)
        set_scorer(machine, self.settings, encoder)
        names = [name for name in machine.get_params(deep=False) if name in self.accepts and name != "order"]
        return machine.set_params(**self.settings.given(*names))

    def fit(self, data: TrainingSet, encoder: TableEncoder, X: Matrix, cv: Any = None) -> Pipeline:
        machine, sample = self.configure(data.machine, encoder), Sample(X, data.y, data.options)
        HeldOutScore(machine, self.settings.metric)  # Refuses an unsuitable metric before the long work.
        machine, folds = fit_model(machine, self.settings, self.tuned_losses, sample, cv)
        self.assess(data, machine, folds, chose_the_model=hasattr(machine, "search_") or stops_early(machine))
        return Pipeline([("encoder", encoder), ("model", machine)])

    def headline(self) -> Headline:
        return self.own_headline if self.settings.metric is None else Headline(*[self.settings.metric] * 2)

    def baselines(self, data: TrainingSet, folds: list[FoldModel]) -> dict[str, float]:
        """Score rules that need no model, by the `headline`, on the targets that each fold's `rows` number."""
        if compares_pairs(data.machine) and self.settings.metric is None:
            return {"a coin toss": 0.5}
        score, scores = HeldOutScore(data.machine, self.headline().scoring), []
        for machine, sample, _ in folds:
            scores.append(score(machine, replace(sample, X=sample.X[shuffled(np.arange(sample.X.shape[0]))])))
        return {"its own answers shuffled": float(np.nanmean(scores))}

    def assess(self, data: TrainingSet, machine: Any, folds: list[FoldModel], *, chose_the_model: bool) -> None:
        """Learn from the folds how good the model is, and how sure it may be."""
        name, scoring = self.headline()
        with warnings.catch_warnings(action="ignore"):
            score, bounds = held_out_score(folds, HeldOutScore(machine, scoring), data.groups)
        if np.isnan(score):
            return
        with suppress(InputError):  # Not every model's answers have a chance, and `predict` says so when asked.
            fit_calibration(machine, [fold[:2] for fold in folds])
        baselines = self.baselines(data, folds)
        estimate = Estimate(name, score, bounds, baselines, self._tested_on(folds), chose_the_model)
        self.learned.estimate = asdict(estimate)
        for rule, baseline in baselines.items():
            if not estimate.beats(baseline):
                warnings.warn(
                    f"The model is hardly better than {rule}, if at all. "
                    "It may need other features, more rows or other settings.",
                    stacklevel=2,
                )

    def _tested_on(self, folds: list[FoldModel]) -> str:
        count, noun = sum(len(fold.rows) for fold in folds), "rows"
        if compares_pairs(folds[0].machine):
            noun = "comparisons"
        elif folds[0].held_out.options.get("groups") is not None:
            count, noun = sum(len(set(fold.held_out.options["groups"])) for fold in folds), "groups"
        if self.settings.valid is not None:
            return f"the {counted(count, noun)} of {self.settings.valid}"
        if self.settings.time is not None or self.settings.committee:
            return f"the latest {counted(count, noun)}, from earlier ones alone"
        return counted(count, f"held-out {noun}")

    def quality(self, model: Any) -> list[str]:
        """Say in plain words what training found on held-out rows."""
        lines = [] if self.learned.estimate is None else Estimate(**self.learned.estimate).lines()
        machine = last_step(model)
        if hasattr(machine, "acceptance_") and (self.learned.has_text_pairs or not compares_pairs(machine)):
            lines.append(acceptance_line(machine))
        return lines


def ranked_results(scores: Floats, groups: Array | None, top: int | None) -> Results:
    ranks = Groups.of(groups, len(scores)).ranks(scores)
    if top is None:
        return Results({"score": scores, "rank": ranks})
    rows = np.flatnonzero(ranks <= top)
    return Results({"score": scores[rows], "rank": ranks[rows]}, rows)
