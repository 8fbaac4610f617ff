"""The recommender's table of items: their titles, and the features that place new ones."""

from dataclasses import replace

import polars as pl

from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array
from preflearn.io import FileError, Role, Table, as_ids, read_as, telling_columns
from preflearn.recommenders import Index, Recommender
from preflearn.tables._encoding import encoder_for
from preflearn.tables._features import Features

ITEM = Role("item; product, movie, film, book, song, track, article, sku", as_ids)


def item_column_of(table: Table, known: str | None) -> str | None:
    """Return the items' column of another table than the training rows. `known` is its name in those."""
    return table.find(known) or Role(f"{ITEM.names}; id", as_ids).guess(table, "item")


class Catalogue:
    def __init__(self, table: Table, item_column: str | None) -> None:
        self._table = table
        self._title = table.find("title", "name")
        self._id = item_column_of(table, item_column)
        if self._id is None:
            raise FileError(table.path, f"no column is named as the items' is. {telling_columns(table.columns)}")
        ids = table.names(self._id)
        table.refuse(~ids.is_first_distinct(), "the item {} is listed twice. Keep one row.", ids)
        self._ids: Array = ids.to_numpy()

    def place(self, model: Recommender, features: Features) -> Recommender:
        """Return a model that knows the new items too, if the table has features."""
        table = self._table
        texts = table.expand(*features.text)
        unused = [name for name in (self._id, self._title, *table.matching(*features.ignore)) if name not in texts]
        others = [name for name in table.columns if name not in (*unused, *texts)]
        if not (others or texts) or (Index(model.items_).rows(self._ids) >= 0).all():
            return model
        texts += [name for name in others if table.text(name).str.contains("|", literal=True).any()]
        encoder = encoder_for(replace(features, text=texts), table, unused)
        return model.with_items(self._ids, encoder.fit_transform(table))

    def read_as(self) -> list[str]:
        others = self._table.free_columns([self._id, self._title])
        return read_as(self._table, {"item": self._id, "title": self._title}, {"features": others}, noun="items")

    def titles(self, items: pl.Series) -> dict[str, pl.Series]:
        if self._title is None:
            return {}
        titles = self._table.text(self._title)
        return {"title": canonical_ids(items).replace_strict(canonical_ids(self._ids), titles, default=None)}
