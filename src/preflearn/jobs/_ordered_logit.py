"""The task `ordered-logit`."""

from typing import Any

import polars as pl
from sklearn.pipeline import Pipeline

from preflearn.choice import OrderedLogit
from preflearn.io import Table
from preflearn.jobs._effects import (
    EFFECT_SETTINGS,
    counts_of,
    describe_fit,
    naming_lines,
    plain_encoder,
    plain_features,
    reference_levels,
)
from preflearn.jobs._evaluation import Evaluation
from preflearn.jobs._values import OrdinalJob
from preflearn.model_selection import last_step


class OrderedLogitJob(OrdinalJob):
    accepts = ("target", "id", "order", *EFFECT_SETTINGS)

    def train(self, table: Table) -> Pipeline:
        self.one_target(table)
        count = self.optional_column(table, "count")
        data = self.training_set(table)
        encoder = plain_encoder(self, table, count, *data.reserved)
        omit = reference_levels(encoder, self.settings.reference)
        machine = OrderedLogit(data.machine.order, omit=omit, **self.settings.given("alpha"))
        names = encoder.get_feature_names_out().tolist()
        X = plain_features(encoder, table)
        with naming_lines(table):
            machine.fit(X, data.y, counts=counts_of(table, count), feature_names=names, **data.options)
        return Pipeline([("encoder", encoder), ("model", machine)])

    def describe(self, model: Any) -> str:
        return ", ".join(describe_fit(last_step(model), last_step(model).omit))

    def summary(self, model: Any) -> pl.DataFrame:
        return last_step(model).summary()

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        self.refuse_reasons(n_reasons)
        self._check_rows(model, table)
        return super().predict(model, table, top, None)

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        self._check_rows(model, table)
        return super().evaluate(model, table)

    def _check_rows(self, model: Any, table: Table) -> None:
        if self.settings.no_scale:  # It was trained here, not in Python.
            plain_features(model[0], table)
