"""The tasks that take every column without a role for a feature, unless it holds ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from preflearn.io import Roles, Table, read_as
from preflearn.tables._features import Features
from preflearn.tables._ids_and_times import id_columns
from preflearn.tables._problem import Problem
from preflearn.tables._trained import Trained

if TYPE_CHECKING:
    from preflearn.tables._measures import Measures


@dataclass(frozen=True, kw_only=True, repr=False)
class EncodedProblem(Problem):
    other_ids_: Sequence[str] = ()
    """Further columns of ids, which are no features."""

    def reserved(self, features: Features, table: Table) -> list[str]:
        """Return the columns that are no features. A group, id or time may be one too, if the user says so."""
        both = set(table.expand(*features.category)) & {getattr(self, role, None) for role in ("id", "group", "time")}
        return [name for name in (*self.role_columns(), *self.other_ids_) if name not in both]

    def free_columns(self, table: Table, features: Features) -> list[str]:
        """Return the columns of which the user has said nothing."""
        if table.matrix is not None:
            return []
        named = table.expand(*features.text, *features.category, *features.number, *features.match)
        exactly = [table.find(name.strip()) for pattern in features.columns for name in pattern.split(",")]
        taken = {*self.role_columns(), *self.other_ids_, *table.matching(*features.ignore), *named, *exactly}
        taken |= {*table.roles.get("categories", ()), *table.roles.get("folders", ())}
        return table.free_columns(taken)

    def with_ids_of(self, table: Table, features: Features) -> Self:
        """Find the columns of ids. The finest names the rows, unless one does already."""
        ids = id_columns(table, self.free_columns(table, features))
        if ids and getattr(self, "id", "") is None:
            return replace(self.with_roles({"id": ids[0]}), other_ids_=ids[1:])
        return replace(self, other_ids_=ids)

    def id_columns(self, table: Table) -> list[str | None]:
        """Return the columns of ids that the table has, the finest first."""
        return [self.find(table, "id"), *map(table.find, self.other_ids_)]

    def clustered_by_id(self, measures: "Measures", table: Table) -> "Measures":
        """Rows that share an id are not independent, so they are resampled together."""
        from preflearn.tables._held_out import units_of_ids

        if measures.clusters is not None:
            return measures
        return replace(measures, clusters=units_of_ids(table, self.id_columns(table)))

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        return self.read_with_features(trained, table, self.found_roles(table))

    def read_with_features(
        self, trained: Trained, table: Table, roles: Roles, remarks: Sequence[str] = (), noun: str = "table"
    ) -> list[str]:
        if table.matrix is not None:
            return [f"Read the {noun} as SVMlight, with numbered features."] if table.origin == "files" else []
        roles = {**roles, "baseline": table.find(trained.recipe.search.baseline)}
        encoder = trained.table_encoder
        if encoder is None:
            names = trained.feature_names()
            return read_as(table, roles, {"features": [] if names is None else list(names)}, None, remarks, noun)
        idle = self.idle_columns(trained)
        kinds = {
            kind: [name for name in names if name not in idle] for kind, names in encoder.columns_by_kind().items()
        }
        reasons = {"ids; to learn from one, pass it to `category`": self.other_ids_, "the same in every set": idle}
        if trained.is_in_training:
            reasons |= {"not chosen": encoder.ignore, "empty, or no value twice": table.columns}
        return read_as(table, roles, kinds, reasons, [*remarks, *self.remarks_on_features(trained, table)], noun)

    def idle_columns(self, trained: Trained) -> list[str]:
        """Return the columns that are encoded, but that the estimator leaves out."""
        return []

    def remarks_on_features(self, trained: Trained, table: Table) -> list[str]:
        return []
