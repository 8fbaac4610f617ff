"""Which format takes which model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from preflearn._utils.errors import InputError
from preflearn.exporters._description import Description, Written, describe
from preflearn.exporters._elasticsearch import to_elasticsearch
from preflearn.exporters._json import to_json
from preflearn.exporters._onnx import to_onnx
from preflearn.exporters._solr import to_solr
from preflearn.exporters._sql import to_sql
from preflearn.io import PathLike, listed, write_bytes

_WRITERS: dict[str, Callable[[Description, str], Written]] = {
    "onnx": to_onnx,
    "json": to_json,
    "sql": to_sql,
    "solr": to_solr,
    "elasticsearch": to_elasticsearch,
}
# ONNX takes every kind, and sums of them.
_KINDS = {"json": ["linear"], "sql": ["linear"], "solr": ["linear", "trees"], "elasticsearch": ["linear", "trees"]}
_NOUNS = {"linear": "a linear model", "kernel": "a kernel model", "trees": "trees"}


def export(
    model: Any,
    path: PathLike,
    format: Literal["onnx", "json", "sql", "solr", "elasticsearch"],
    *,
    feature_names: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
) -> list[str]:
    """Write a model for another system, with its preparation folded in, so that it scores raw columns.

    An earlier file at `path` stays whole unless the new one is complete.

    Parameters
    ----------
    model : estimator
        A fitted margin machine, alone or after a `StandardScaler`, or a command-line model from `load`.
    path : path
        Its name, less the suffix, is also the model's name in a search engine.
    format : str
        "onnx" takes linear, kernel and tree models, and their averages. "json" and "sql" take linear ones. "solr" and
        "elasticsearch", which also serves OpenSearch, take a linear model or trees with one score per row.
    feature_names : sequence of str, optional
        A name for each column, if the model was fitted to an array or to SVMlight.
    labels : sequence of str, optional
        A name for each score of a row.

    Returns
    -------
    list of str
        What there is to know about running this file, as the command prints it.
    """
    if format not in _WRITERS:
        raise InputError(f"There is no format {format!r}. Choose one of {listed(_WRITERS)}.")
    description = describe(model, feature_names, labels)
    _check_kinds(description.kinds, format)
    content, notes = _WRITERS[format](description, Path(path).stem)
    write_bytes(path, content)
    dates = [number.name for number in description.inputs.numbers if number.is_date]
    return [*notes, f"Give the dates in {listed(dates)} as days since 1970-01-01."] if dates else list(notes)


def _check_kinds(kinds: list[str], format: str) -> None:
    if format not in _KINDS or (len(kinds) == 1 and kinds[0] in _KINDS[format]):
        return
    found = ("an average of " if len(kinds) > 1 else "") + " and ".join(_NOUNS[kind] for kind in kinds)
    trees = ", or trees with --model trees" if "trees" in _KINDS[format] else ""
    raise InputError(
        f"The format {format} cannot express {found}. Use onnx, or train a linear model without --model and "
        f"--kernel{trees}."
    )
