"""The recommender's table of items: their titles, and the features that place new ones."""

import polars as pl

from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array
from preflearn.io import FileError, Table, listed
from preflearn.jobs._job import Job
from preflearn.jobs._text_settings import embedder_for
from preflearn.preprocessing import TableEncoder
from preflearn.recommenders import Index, Recommender

ITEM_NAMES = ("item", "item_id", "itemid", "movieid", "product")


class Catalogue:
    def __init__(self, job: Job, table: Table) -> None:
        self._job, self._table, self._title = job, table, table.find("title", "name")
        self._id = table.find(job.settings.item or "item", *ITEM_NAMES, "id")
        if self._id is None:
            raise FileError(
                table.path, f"no column is named as the items' is. The columns are {listed(table.columns)}."
            )
        ids = job.names(table.text(self._id))
        table.refuse(ids.is_null(), f"{self._id!r} is empty. Fill it in, or remove the row.")
        table.refuse(~canonical_ids(ids).is_first_distinct(), "the item {} is listed twice. Keep one row.", ids)
        self._ids: Array = ids.to_numpy()

    def place(self, model: Recommender) -> Recommender:
        """Return a model that knows the new items too, if the table has features."""
        table, settings = self._table, self._job.settings
        ignored = table.expand(*settings.ignore)
        texts = table.expand(*settings.text)
        others = [name for name in table.columns if name not in (self._id, self._title, *ignored, *texts)]
        texts += [name for name in others if table.text(name).str.contains("|", literal=True).any()]
        if not (others or texts) or (Index(model.items_).rows(self._ids) >= 0).all():
            return model
        unused = [name for name in table.columns if name not in (*others, *texts)]
        encoder = TableEncoder(
            ignore=unused, categories=table.expand(*settings.category), texts=texts, embedder=embedder_for(settings)
        )
        return model.with_items(self._ids, encoder.fit_transform(table))

    def titles(self, items: pl.Series) -> dict[str, pl.Series]:
        if self._title is None:
            return {}
        titles = self._table.text(self._title)
        return {"title": canonical_ids(items).replace_strict(canonical_ids(self._ids), titles, default=None)}
