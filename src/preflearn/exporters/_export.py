"""Which format takes which model."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from preflearn._utils.errors import InputError
from preflearn.exporters._description import Description, Written, describe
from preflearn.exporters._elasticsearch import Unmatched, to_elasticsearch
from preflearn.exporters._json import to_json
from preflearn.exporters._onnx import to_onnx
from preflearn.exporters._own_terms import with_own_terms
from preflearn.exporters._solr import to_solr
from preflearn.exporters._sql import to_sql
from preflearn.io import PathLike, listed, write_bytes
from preflearn.tables import KINDS_BY_FORMAT, TableModel

_WRITERS: dict[str, Callable[[Description, str], Written]] = {
    "onnx": to_onnx,
    "json": to_json,
    "sql": to_sql,
    "solr": to_solr,
    "elasticsearch": to_elasticsearch,
}
_NOUNS = {"linear": "a linear model", "kernel": "a kernel model", "trees": "trees"}


def export(
    model: Any,
    path: PathLike,
    format: Literal["onnx", "json", "sql", "solr", "elasticsearch"],
    *,
    feature_names: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    unmatched: Unmatched | None = None,
    with_missing: Sequence[str] | None = None,
) -> list[str]:
    """Write a model for another system, with its preparation folded in, so that it scores raw columns.

    An earlier file at `path` stays whole unless the new one is complete.

    Parameters
    ----------
    model : estimator
        A `TableModel`; or a fitted margin machine, alone or after a `StandardScaler`.
    path : path
        Its name, less the suffix, is also the model's name in a search engine.
    format : str
        "onnx" takes linear, kernel and tree models, and their averages. "json" and "sql" take linear ones. "solr" and
        "elasticsearch", which also serves OpenSearch, take a linear model or trees with one score per row.
    feature_names : sequence of str, optional
        A name for each column, if the model was fitted to an array or to SVMlight.
    labels : sequence of str, optional
        A name for each score of a row.
    unmatched : "zero", "right" or "missing", optional
        Trees for "elasticsearch" need it: what your version of the plugin does with a feature whose query does not
        match. OpenSearch up to 3.1 reads it as zero, 3.2 to 3.7 send it right, and later ones follow a split's missing
        branch. Elasticsearch's plugin read it as zero until 2024, and has followed the missing branch since.
    with_missing : sequence of str, optional
        Trees fitted in Python need it for "elasticsearch": the features that had NaN in training, if any. In those a
        query that does not match is a missing value, and in the others 0.

    Returns
    -------
    list of str
        What there is to know about running this file, as the command prints it.
    """
    if format not in _WRITERS:
        raise InputError(f"There is no format {format!r}. Choose one of {listed(_WRITERS)}.")
    write = _WRITERS[format]
    if format == "elasticsearch":
        write = partial(to_elasticsearch, unmatched=unmatched, with_missing=with_missing)
    elif unmatched is not None or with_missing is not None:
        option = "with_missing" if unmatched is None else "`unmatched`"
        raise InputError(f"{option} is for the format elasticsearch, not {format}. Leave it out.")
    if isinstance(model, TableModel):
        labels = labels or model.problem_.score_names()
        model = model.pipeline_
    description = describe(model, feature_names, labels)
    _check_kinds(description.kinds, format)
    description, of_items = with_own_terms(description, model, format)
    content, notes = write(description, Path(path).stem)
    notes = [*notes, *of_items]
    write_bytes(path, content)
    dates = [number.name for number in description.inputs.numbers if number.is_date]
    return [*notes, f"Give the dates in {listed(dates)} as days since 1970-01-01."] if dates else list(notes)


def _check_kinds(kinds: list[str], format: str) -> None:
    if (kinds[0] if len(kinds) == 1 else "average") in KINDS_BY_FORMAT[format]:
        return
    found = ("an average of " if len(kinds) > 1 else "") + " and ".join(_NOUNS[kind] for kind in kinds)
    raise InputError(f"The format {format} cannot express {found}. Use onnx, or train with `for_format={format!r}`.")
