"""The recommender's table of items: their titles, and the features that place new ones."""

from dataclasses import replace

import polars as pl

from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array
from preflearn.io import FileError, Table, listed
from preflearn.recommenders import Index, Recommender
from preflearn.tables._encoding import encoder_for
from preflearn.tables._features import Features

ITEM_NAMES = ("item", "item_id", "itemid", "movieid", "product")


class Catalogue:
    def __init__(self, table: Table, item_column: str | None) -> None:
        self._table = table
        self._title = table.find("title", "name")
        self._id = table.find(item_column, *ITEM_NAMES, "id")
        if self._id is None:
            raise FileError(
                table.path, f"no column is named as the items' is. The columns are {listed(table.columns)}."
            )
        ids = table.names(self._id)
        table.refuse(~ids.is_first_distinct(), "the item {} is listed twice. Keep one row.", ids)
        self._ids: Array = ids.to_numpy()

    def place(self, model: Recommender, features: Features) -> Recommender:
        """Return a model that knows the new items too, if the table has features."""
        table = self._table
        texts = table.expand(*features.text)
        unused = [name for name in (self._id, self._title, *table.expand(*features.ignore)) if name not in texts]
        others = [name for name in table.columns if name not in (*unused, *texts)]
        if not (others or texts) or (Index(model.items_).rows(self._ids) >= 0).all():
            return model
        texts += [name for name in others if table.text(name).str.contains("|", literal=True).any()]
        encoder = encoder_for(replace(features, text=texts), table, unused)
        return model.with_items(self._ids, encoder.fit_transform(table))

    def titles(self, items: pl.Series) -> dict[str, pl.Series]:
        if self._title is None:
            return {}
        titles = self._table.text(self._title)
        return {"title": canonical_ids(items).replace_strict(canonical_ids(self._ids), titles, default=None)}
