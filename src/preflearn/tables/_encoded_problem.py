"""The tasks that take every column without a role for a feature, unless it holds ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from preflearn.io import Table, listed
from preflearn.tables._encoding import left_out
from preflearn.tables._features import Features
from preflearn.tables._problem import Problem
from preflearn.tables._roles import id_columns
from preflearn.tables._trained import Trained

if TYPE_CHECKING:
    from preflearn.tables._measures import Measures


@dataclass(frozen=True, kw_only=True, repr=False)
class EncodedProblem(Problem):
    other_ids_: Sequence[str] = ()
    """Further columns of ids, which are no features."""
    found_: Sequence[str] = ()
    """The roles whose columns were found by their cells."""

    def reserved(self, features: Features, table: Table) -> list[str]:
        """Return the columns that are no features. A group, id or time may be one too, if the user says so."""
        both = set(table.expand(*features.category)) & {getattr(self, role, None) for role in ("id", "group", "time")}
        return [name for name in (*self.role_columns(), *self.other_ids_) if name not in both]

    def role_columns(self) -> list[str]:
        return [name for role in self.roles() if (name := getattr(self, role)) is not None]

    def free_columns(self, table: Table, features: Features) -> list[str]:
        """Return the columns of which the user has said nothing."""
        if table.matrix is not None:
            return []
        named = table.expand(*features.text, *features.category, *features.match)
        exactly = [table.find(name.strip()) for pattern in features.columns for name in pattern.split(",")]
        taken = {*self.role_columns(), *self.other_ids_, *left_out(features, table), *named, *exactly}
        return [name for name in table.columns if name not in taken and name not in table.roles.get("categories", ())]

    def with_ids_of(self, table: Table, features: Features) -> Self:
        """Find the columns of ids. The finest names the rows, unless one does already."""
        ids = id_columns(table, self.free_columns(table, features))
        if ids and getattr(self, "id", "") is None:
            return replace(self, **{"id": ids[0]}, other_ids_=ids[1:], found_=[*self.found_, "id"])
        return replace(self, other_ids_=ids)

    def id_columns(self, table: Table) -> list[str | None]:
        """Return the columns of ids that the table has, the finest first."""
        return [self.find(table, "id"), *map(table.find, self.other_ids_)]

    def clustered_by_id(self, measures: "Measures", table: Table) -> "Measures":
        """Rows that share an id are not independent, so they are resampled together."""
        from preflearn.tables._held_out import are_many, repeating_ids

        ids = repeating_ids(table, self.id_columns(table)) if measures.clusters is None else None
        return measures if ids is None or not are_many(ids[1]) else replace(measures, clusters=ids[1])

    def notes(self, trained: Trained) -> list[str]:
        ids = [*(getattr(self, role) for role in self.found_ if role == "id"), *self.other_ids_]
        notes = [f"Taken for ids, and so no features: {listed(ids)}. To learn from one, pass it to `category`."]
        return notes if ids else []
