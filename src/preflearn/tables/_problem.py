"""What every task does with a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn._utils.options import COLUMN, Options
from preflearn.io import FileError, Role, Roles, Table, read_as, telling_columns
from preflearn.tables._features import Features
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained

if TYPE_CHECKING:  # Predicting does not wait for it.
    from preflearn.tables._audit import Audit
    from preflearn.tables._measures import Measures

ID = Role("id")
Arguments = tuple[tuple[Any, ...], dict[str, Any]]
"""Those by position, and those by keyword."""

_OFTEN_RENAMED = ("target", "group", "user", "item")
_COLUMN_VALUES = ("COL", "COL,COL", "ID_COL")
_OF_NEW_ROWS = ("negative", "option_codes", "lower_wins")  # These say what cells mean, which a file may do its own way.


@dataclass(frozen=True, kw_only=True, repr=False)
class Problem(Options, ABC):
    """A task, with the roles of its columns and its own options.

    A subclass's docstring is its command's help: a line for the list of tasks, and then the rest.
    """

    title = "The task"

    task: ClassVar[str]
    """The name of its command."""
    kinds: ClassVar[tuple[str, ...]] = ("auto",)
    """The kinds of model that it has, the default first."""
    estimators: ClassVar[tuple[str, ...]] = ()
    """The names of the estimators that it can serve."""
    usual: ClassVar[dict[str, Role]] = {}
    """What a role's column is found by, if it is not named."""
    takes: ClassVar[tuple[str, ...]] = ()
    """The options for training that it shares with other tasks."""
    answers_to: ClassVar[tuple[str, ...]] = ()
    """The options for predicting and evaluating that it takes."""
    has_label_sets: ClassVar[bool] = False
    """Whether SVMlight's target lists labels."""
    reads_texts: ClassVar[bool] = False
    """Whether a list of strings holds rows to score, and no paths."""
    explains_shortlists: ClassVar[bool] = True
    sort_keys: ClassVar[tuple[str, ...]] = ("rank", "probability", "score")
    """The results that `sort` goes by, of which the first that is there counts."""

    is_resolved_: bool = False
    """Whether training has settled the roles, so that a new file's columns take no others."""

    @abstractmethod
    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame: ...

    @abstractmethod
    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> "Measures": ...

    @abstractmethod
    def describe(self, trained: Trained) -> str:
        """Say in a few words what training arrived at."""

    def resolved(self, table: Table, features: Features) -> "Problem":
        """Return the problem with each role's column named as the table spells it, and with what the targets show."""
        return self.with_columns_of(table)

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        """Return the rows to learn from, or to measure a `trained` model on."""
        return table

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        """Show what each column of the table was taken for."""
        return read_as(table, self.found_roles(table))

    def found_roles(self, table: Table) -> Roles:
        return {role: self.find(table, role) for role in self.roles()}

    def arguments(self, trained: Trained, table: Table, given: dict[str, Any]) -> Arguments:
        """Return what the estimator's methods take for these rows. `given` are keywords that the user passed."""
        return (trained.features(table),), given

    def chosen_by(self) -> str:
        """Return the metric by which a search chooses, unless the user names one."""
        raise NotImplementedError

    def estimates(self, trained: Trained) -> pl.DataFrame | None:
        """Return the table of coefficients, for a model whose coefficients are its result."""
        return None

    def people(self, trained: Trained) -> pl.DataFrame:
        """Return what the model has learned of each person."""
        raise InputError("`people` needs a choice model with `tastes='individual'`. Train one, or leave it out.")

    def notes(self, trained: Trained) -> list[str]:
        """Return what a summary says beside the held-out score."""
        return []

    def score_names(self) -> Sequence[str] | None:
        """Return the name of each score of a row, unless the estimator knows them itself or gives just one."""
        return None

    def predicts_in_parts(self, request: Predicting) -> bool:
        """Say whether a row's result depends on no other rows than those of its list."""
        return False

    def lists(self, table: Table) -> pl.Series | None:
        """Return the name of each row's list, if results are ranked within lists."""
        return None

    def pool_sizes(self, table: Table) -> dict[str | None, int]:
        """Return how many candidates each list has, if its rows compete for places."""
        return {}

    def list_names(self) -> list[str]:
        """Return the columns that may name a result's list."""
        return [name for role in ("group", "user") if (name := getattr(self, role, None))]

    def audit(self, trained: Trained, table: Table, request: Measuring) -> "Audit":
        raise InputError(f"`audit` does not apply to the task {self.task}. Leave it out.")

    def has_targets(self, table: Table) -> bool:
        return self.find(table, "target") is not None

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        """Return the problem for an estimator that was fitted in Python."""
        return cls()

    @classmethod
    def roles(cls) -> list[str]:
        """Return the options that name one column each."""
        return [name for name, kind in cls.types().items() if kind.value == COLUMN and kind.members == (str,)]

    def role_columns(self) -> list[str]:
        return [name for role in self.roles() if (name := getattr(self, role)) is not None]

    def with_columns_of(self, table: Table) -> Self:
        problem = self
        for role in self.roles():
            named = getattr(self, role)
            if table.matrix is not None and named not in (None, table.roles.get(role)):
                raise FileError(
                    table.path,
                    f"`{role}` names a column, but this format has none. Leave it out: queries, weights and positions "
                    "come from the lines, or from FILE.query, FILE.weight and FILE.position.",
                )
            found: Any = problem.find(table, role) if named is None else problem.require(table, role)
            problem = replace(problem, **{role: found})
        return replace(problem, is_resolved_=True)

    def with_roles(self, roles: dict[str, Any]) -> Self:
        """Name other columns than in training."""
        self.refuse_others(roles, self.types())
        if others := sorted(roles.keys() - {*self._column_options(), *_OF_NEW_ROWS}):
            raise InputError(f"`{others[0]}` is settled in training. Leave it out, or train again.")
        return replace(self, **roles) if roles else self

    def require_named(self, table: Table, options: dict[str, Any]) -> None:
        """A role that new rows may lack must be there once the user names it."""
        for role in sorted(options.keys() & self._column_options()):
            names = [options[role]] if isinstance(options[role], str) else options[role] or []
            if table.items is None or not table.items.matching(*names):
                table.expand(*names)

    @classmethod
    def _column_options(cls) -> set[str]:
        return {name for name, kind in cls.types().items() if kind.value and kind.value.name in _COLUMN_VALUES}

    def refuse_others(self, given: Iterable[str], allowed: Iterable[str]) -> None:
        if others := sorted(set(given) - set(allowed)):
            raise InputError(f"`{others[0]}` does not apply to the task {self.task}. Leave it out.")

    def find(self, table: Table, role: str) -> str | None:
        """Return a role's column, if the table has it: as the format marks it, as it was named, or by a guess."""
        if role in table.roles:
            return table.roles[role]
        if named := getattr(self, role, None):
            return table.find(named)
        if role not in self.usual or (self.is_resolved_ and role != "id"):  # An id only names the results.
            return None
        return self.usual[role].guess(table, role, self.role_columns())

    def require(self, table: Table, role: str, remedy: str = "") -> str:
        found = self.find(table, role)
        if found is not None:
            return found
        if named := getattr(self, role):
            if self.is_resolved_ and role in _OFTEN_RENAMED and table.sources[0].has_fixed_columns:
                remedy = f"Name the one that takes its place with `{role}`. {telling_columns(table.columns)}"
                raise FileError(table.path, f"there is no column {named!r}. {remedy}")
            return table.require(named)
        noun = role.replace("_", " ")
        raise FileError(table.path, f"name the {noun} column with `{role}`{remedy}. {telling_columns(table.columns)}")

    def carried_columns(self, table: Table, *roles: str) -> dict[str, pl.Series]:
        """Return those of the roles' columns that the table has, by which a reader matches results to rows."""
        names = (self.find(table, role) for role in roles)
        return {name: table.with_codes().text(name) for name in names if name is not None}

    def integer_columns(self, table: Table) -> list[str]:
        """Return the columns, of a table in memory or of its results, that hold integers."""
        return [name for name, dtype in table.sources[0].frame.schema.items() if dtype.is_integer()]

    def row_names(self, table: Table) -> pl.Series:
        """Return each row's id, or else its number from 1."""
        return next(iter(self.carried_columns(table, "id").values()), row_numbers(table))


@dataclass(frozen=True, kw_only=True, repr=False)
class SelfTrainedProblem(Problem):
    """A problem whose estimator has its own way to fit."""

    @abstractmethod
    def train(self, table: Table, recipe: Recipe) -> Trained:
        """Fit a model. The problem has been `resolved` on this table."""


def row_numbers(table: Table) -> pl.Series:
    return pl.Series("row", table.first_row + 1 + np.arange(len(table)))


def beside(carried: dict[str, pl.Series], results: dict[str, Any]) -> pl.DataFrame:
    """Put results after the input's columns, which give way if a name is taken."""
    columns = {f"input_{name}" if name in results else name: column for name, column in carried.items()}
    return pl.DataFrame(columns | {name: pl.Series(values) for name, values in results.items()})
