"""Several models or columns, measured on the same rows and set against the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from preflearn import metrics, model_selection
from preflearn._utils.errors import InputError
from preflearn.io import Data
from preflearn.tables._measures import Measures, column_metrics
from preflearn.tables._model import TableModel
from preflearn.tables._result import Result
from preflearn.tables._verdict import SIGNIFICANCE

_SHOWN_UNITS = 3


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """A row per metric and model, with its difference from the first model's, a 95% interval and a p-value."""

    metric: str
    """The metric that the notes go by."""
    _units: pl.DataFrame | None

    def by_unit(self) -> pl.DataFrame:
        """Return each model's value of that metric for each query, user or row."""
        if self._units is None:
            raise InputError(f"{self.metric} has no value per query or row. Name another with `metric`.")
        return self._units


def compare(
    models: TableModel | Sequence[TableModel] | Mapping[str, TableModel],
    data: Data,
    *,
    columns: Sequence[str] = (),
    **options: Any,
) -> Comparison:
    """Test whether models differ on the same rows. The tests are paired, and corrected for the number of rivals.

    Parameters
    ----------
    models : one model, a list, or a mapping by name
    data : rows that none of them has seen
    columns : names of columns
        Scores or answers that you have already, such as those of today's ranker. Each counts as one more model.
    **options
        As for `TableModel.evaluate`.
    """
    if not isinstance(models, Mapping):
        listed = [models] if isinstance(models, TableModel) else models
        models = {"the model" if len(listed) == 1 else f"model {place}": one for place, one in enumerate(listed, 1)}
    columns = [columns] if isinstance(columns, str) else columns
    if not models or len(models) + len(columns) < 2:
        raise InputError("Name two or more different models, or one and a `column`, and then the data.")
    if "target" not in options and len({str(getattr(model.problem_, "target", "")) for model in models.values()}) > 1:
        raise InputError("These models were trained on different targets. Name the one to go by with `target`.")
    evaluations = {name: model.evaluate(data, **options) for name, model in models.items()}
    remarks: Sequence[str] = ()
    if setting := [name for name, evaluation in evaluations.items() if evaluation._measures.judged_by]:
        # Clicks are corrected by one curve: that of the model whose features say most about the order shown.
        widest = max(setting, key=lambda name: models[name].estimator_.n_features_in_)
        shared = {**options, **evaluations[widest]._measures.judged_by}
        evaluations = {
            name: evaluations[name] if name == widest else model.evaluate(data, **shared)
            for name, model in models.items()
        }
        remarks = evaluations[widest]._measures.notes
    found = {name: evaluation._measures for name, evaluation in evaluations.items()}
    first = next(iter(found.values()))
    for name in columns:
        remark, (own,) = column_metrics([first], name)
        found[name + remark] = replace(first, metrics=own)
    evaluation = next(iter(evaluations.values()))
    comparison = comparison_of(found)
    return replace(
        comparison,
        notes=[*comparison.notes, *remarks],
        read_as=evaluation.read_as,
        is_of_pandas=evaluation.is_of_pandas,
    )


def comparison_of(found: dict[str, Measures]) -> Comparison:
    first, *others = found.values()
    shared = [name for name in first.metrics if all(name in other.metrics for other in others)]
    if not shared or any(other.unit_names().to_list() != first.unit_names().to_list() for other in others):
        raise InputError("These models differ in their metrics, rows or groups. Compare models of one task and target.")
    rows = pl.concat(_compared(found, name) for name in shared)
    main = first.main_metric if first.main_metric in shared else shared[0]
    by_unit = {name: measures.by_unit() for name, measures in found.items()}
    units = None
    if all(main in table.columns for table in by_unit.values()):
        units = pl.DataFrame([first.unit_names(), *(table[main].alias(name) for name, table in by_unit.items())])
    notes = _verdicts(rows.filter(metric=main), main, units)
    facts = {"counts": first.counts}
    return Comparison(rows=rows, notes=notes, facts=facts, metric=main, _units=units)


def _compared(found: dict[str, Measures], name: str) -> pl.DataFrame:
    first, *others = found.values()
    differences = [first.difference(name, other.metrics[name], first.metrics[name]) for other in others]
    values = [measures.value(measures.metrics[name]) for measures in found.values()]
    table = model_selection.comparison_table(list(found), values, differences)
    return table.select(pl.lit(name).alias("metric"), pl.all())


def _verdicts(rows: pl.DataFrame, metric: str, units: pl.DataFrame | None) -> list[str]:
    """Say for each rival whether it beats the first model, and where each does best."""
    first, *rivals = rows.to_dicts()
    sign = metrics.named_metric(metric).sign
    lines = []
    for rival in rivals:
        name = rival["model"]
        p_value = rival["p_value"]
        figures = f"{metrics.spoken(metric)} {rival['value']:.3f} against {first['value']:.3f}"
        if p_value is None:
            lines.append(f"These rows are too few to test {name} against {first['model']}: {figures}.")
        elif p_value < SIGNIFICANCE:
            word = "better" if sign * rival["difference"] > 0 else "worse"
            lines.append(f"{name} is {word} than {first['model']}: {figures}, p = {p_value:.2g}.")
        else:
            lines.append(f"These rows cannot tell {name} from {first['model']}: {figures}, p = {p_value:.2g}.")
        if units is not None:
            leads = units.select(unit=pl.nth(0).cast(pl.String), lead=sign * (units[name] - units[first["model"]]))
            lines += _where_ahead(name, leads, units.columns[0])
            lines += _where_ahead(first["model"], leads.with_columns(-pl.col("lead")), units.columns[0])
    if len(rivals) > 1:
        lines.append(f"The p-values allow for there being {len(rivals)} rivals.")
    return lines


def _where_ahead(name: str, leads: pl.DataFrame, noun: str) -> list[str]:
    ahead = leads.filter(pl.col("lead") > 1e-12).sort("lead", descending=True, maintain_order=True)
    best = ", ".join(ahead["unit"].head(_SHOWN_UNITS).fill_null(""))
    return [f"  {name} leads on {len(ahead):,} of {leads['lead'].count():,}, most at {noun} {best}."] if best else []
