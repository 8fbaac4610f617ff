"""`preflearn retrain`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from sklearn.base import clone

from preflearn import io, tables
from preflearn.cli._arguments import Data, Given, Items, ModelOutput, ReadingFlags, Valid, open_model
from preflearn.cli._flags import Flags
from preflearn.cli._train import fit_and_save


def retrain(
    recipe: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The model whose task, columns and settings to take.")
    ],
    data: Data,
    output: ModelOutput,
    items: Items = None,
    valid: Valid = None,
    *,
    cluster: Annotated[Given, Flags(tables.Cluster)],
    reading: ReadingFlags,
) -> None:
    """What training chose, such as the kind of model or C, is chosen anew. To change a role or a setting, use train.

    \b
    Example:
      preflearn retrain model.plm all-years.csv -o model.plm
    """
    model = open_model(recipe)
    if model.training_.n_rows is None and not model.training_.read_as and not model.problem.given():
        raise io.FileError(recipe, "this estimator was fitted in Python, so it has no recipe. Use train.")
    order = model.problem_.given().get("order")  # A data frame may have declared it, which a CSV file cannot.
    model = clone(model)
    if order is not None:
        model.set_params(problem=replace(model.problem, order=order))
    if reading:
        model.set_params(reading=io.Reading(**reading).after(model.reading or io.Reading()))
    fit_and_save(model, data, output, items=items, valid=valid, cluster=tables.Cluster(**cluster))
