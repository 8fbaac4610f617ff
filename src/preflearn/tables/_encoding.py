"""From `Features` and a table to the encoder."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from preflearn import preprocessing
from preflearn._utils.errors import InputError
from preflearn.io import FileError, Table, listed
from preflearn.preprocessing import TableEncoder
from preflearn.tables._features import Features


def encoder_for(features: Features, table: Table, reserved: Iterable[str | None], **options: Any) -> TableEncoder:
    """Return an unfitted encoder of every column that has no other role."""
    if table.matrix is not None and (
        given := features.given("ignore", "columns", "category", "number", "text", "match")
    ):
        raise FileError(table.path, f"`{min(given)}` applies to named columns, not SVMlight features. Leave it out.")
    if features.words is not None and not features.text:
        raise InputError("`words` needs `text`. Add that, or drop it.")
    if features.given("embed", "embedding_model") and not features.given("text", "match"):
        raise InputError("There is no text to embed. Name a column with `text`, or two with `match`.")
    if features.cross_encoder is not None and not features.match:
        raise InputError("`cross_encoder` scores a text against its query or prompt. Name the two with `match`.")
    return TableEncoder(
        ignore=[*filter(None, reserved), *left_out(features, table)],
        categories=[*table.expand(*features.category), *table.roles.get("categories", ())],
        amounts=table.expand(*features.number),
        texts=table.expand(*features.text),
        scale=not features.no_scale,
        phrases=features.words == "phrases",
        matches=[_matched_columns(table, match) for match in features.match],
        embedder=embedder_for(features),
        reranker=None
        if features.cross_encoder is None
        else preprocessing.Reranker(_from_anywhere(features.cross_encoder)),
        **options,
    )


def ignoring(table: Table, features: Features) -> Table:
    """Keep the ignored columns from every guess. Each pattern must fit the table or its items."""
    if table.matrix is None:
        for pattern in features.ignore:
            if table.items is None or not table.items.matching(pattern):
                table.expand(pattern)
    return replace(table.ignoring(features.ignore), items=table.items and table.items.ignoring(features.ignore))


def left_out(features: Features, table: Table) -> list[str]:
    ignored = table.matching(*features.ignore)
    if features.columns:
        chosen = table.expand(*features.columns, *features.text, *features.category, *features.number)
        ignored += table.free_columns(chosen)
    for name in table.roles.get("folders", ()):  # A folder such as run=7 above all the files is no feature.
        values = {source.roles.get("folders", {}).get(name) for source in table.sources}
        if len(values) == 1 or None in values:
            ignored.append(name)
    return ignored


def embedder_for(features: Features) -> "preprocessing.TextEmbedder | None":
    prompts = {
        name.removesuffix("_prompt"): text for name, text in features.given("query_prompt", "document_prompt").items()
    }
    if features.embedding_model is not None:
        return preprocessing.TextEmbedder(_from_anywhere(features.embedding_model), prompts=prompts or None)
    if prompts:
        raise InputError(f"`{min(prompts)}_prompt` needs `embedding_model`. Add that, or drop it.")
    return preprocessing.TextEmbedder() if features.embed else None


def _from_anywhere(model: str) -> str:
    return str(Path(model).absolute()) if Path(model).is_dir() else model


def _matched_columns(table: Table, match: str) -> list[str]:
    names = table.expand(match)
    if len(names) != 2:
        raise FileError(table.path, f"`match` takes two columns, not {listed(names)}. Write QUERY_COL,TEXT_COL.")
    return names
