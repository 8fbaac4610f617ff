"""What the two logits share: features whose coefficients will be read, and folds that are fitted anew."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Value
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.io import FileError, Table, listed
from preflearn.preprocessing import TableEncoder
from preflearn.tables._encoded_problem import EncodedProblem
from preflearn.tables._encoding import encoder_for
from preflearn.tables._features import Features
from preflearn.tables._held_out import Folds
from preflearn.tables._measures import Measures, pooled
from preflearn.tables._problem import SelfTrainedProblem
from preflearn.tables._trained import Trained
from preflearn.tables._verdict import Verdict

_MOST_CODES = 12


@dataclass(frozen=True, kw_only=True, repr=False)
class EffectsProblem(EncodedProblem, SelfTrainedProblem):
    takes: ClassVar[tuple[str, ...]] = ("category", "number", "ignore", "columns", "cv", "skip_incomplete")

    weight: Column = None
    """A sampling weight, whose scale changes nothing."""
    count: Column = None
    """How often the row or set occurred."""
    reference: Annotated[Sequence[str], Value("NAME")] = ()
    """The option, or COL=LEVEL, that is held at 0."""
    alpha: Annotated[float | None, Value("X", least=0)] = None
    """A ridge penalty. By default 0."""

    def encoder(self, table: Table, features: Features) -> TableEncoder:
        if table.matrix is not None:
            raise FileError(table.path, f"the task {self.task} needs named columns. Save the data as CSV or Parquet.")
        reserved = map(table.find, self.reserved(features, table))
        return encoder_for(features, table, reserved, for_effects=True).set_params(scale=False).fit(table)

    def remarks_on_features(self, trained: Trained, table: Table) -> list[str]:
        """A coefficient of codes, such as brands 1 to 5, would look as good as any other."""
        encoder = trained.table_encoder
        if encoder is None or not trained.is_in_training:
            return []
        settled = {*encoder.amounts, *self.idle_columns(trained)}
        names = [name for name in encoder.columns_by_kind()["numbers"] if name not in settled]
        codes = [name for name in names if _counts_up(table.parse(name, "numbers")[0])]
        return (
            [f"Taken for amounts, though they may be codes: {listed(codes)}. Pass codes to `category`."]
            if codes
            else []
        )

    def missing_features(self, table: Table, features: Features, trained: Trained | None) -> dict[str, Mask]:
        with warnings.catch_warnings(action="ignore"):  # The fit to the complete rows gives the same warnings.
            encoder = self.encoder(table, features) if trained is None else trained.table_encoder
        return {} if encoder is None else encoder.missing_cells(table)

    def counts(self, table: Table) -> Floats | None:
        if (name := self.find(table, "count")) is None:
            return None
        counts = table.numbers(name)
        is_bad = (counts < 0) | (counts != np.floor(counts)) | (counts > 2**53)
        message = f"{{}} in {name!r} is no count. Use whole numbers from 0, or pass sampling weights to `weight`."
        table.refuse(is_bad, message, table.text(name))
        return counts


def _counts_up(values: Floats) -> bool:
    distinct = np.unique(values[~np.isnan(values)])
    return 2 < len(distinct) <= _MOST_CODES and distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())


def total_weights(weights: Floats | None, counts: Floats | None) -> Floats | None:
    return counts if weights is None else weights if counts is None else weights * counts


def refitted_verdict(folds: Folds, test: Callable[[Ints, Ints], Measures], metric: str, noun: str) -> Verdict | None:
    """`test` fits a model to the first rows, and measures it on the second."""
    found = []
    with warnings.catch_warnings(action="ignore"):  # The fit to all the rows has given its warnings.
        for train, held_out in folds.splits or ():
            with suppress(InputError):  # A part may lack what the whole has, such as a level.
                found.append(test(train, held_out))
    if not found:
        return None
    return pooled(found, metric).verdict(folds.tested_on(sum(own.n_units for own in found), noun))


def count_terms(encoder: TableEncoder, columns: Iterable[str]) -> int:
    """Count the coefficients of some columns, to refuse too many before a matrix is made. A reference has none."""
    return sum(len(features_of(encoder, column)) - (column in encoder.levels_) for column in columns)


def features_of(encoder: TableEncoder, column: str) -> list[str]:
    return [f"{column}={level}" for level in encoder.levels_[column]] if column in encoder.levels_ else [column]


def reference_levels(encoder: TableEncoder, wanted: Sequence[str]) -> list[str]:
    """Return one feature of each category: the one that is wanted as COL=LEVEL, or else its first."""
    chosen = {column: features_of(encoder, column)[0] for column in encoder.levels_}
    known = {name.casefold(): (column, name) for column in chosen for name in features_of(encoder, column)}
    for text in wanted:
        if text.casefold() not in known:
            raise InputError(f"`reference={text!r}` is no level of a category. They are: {listed(known) or 'none'}.")
        column, level = known[text.casefold()]
        chosen[column] = level
    return list(chosen.values())


def describe_fit(estimator: Any, encoder: TableEncoder | None) -> list[str]:
    facts = [
        f"log-likelihood {estimator.log_likelihood_:.3f}",
        f"AIC {estimator.aic_:.1f}",
        f"BIC {estimator.bic_:.1f}",
    ]
    by_column = [] if encoder is None else [features_of(encoder, column) for column in encoder.levels_]
    omitted = [[name for name in names if name in estimator.omit] for names in by_column]
    references = [names[0] for names in omitted if len(names) == 1]  # A column that is left out whole has none.
    return [*facts, f"against {listed(references)}"] if references else facts
