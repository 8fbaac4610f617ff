"""From --text, --words, --match and --embed to the encoder's parameters."""

from pathlib import Path
from typing import Any

from preflearn._utils.errors import InputError
from preflearn.io import FileError, Table, listed
from preflearn.jobs._settings import Settings
from preflearn.preprocessing import TextEmbedder

TEXT_SETTINGS = ("text", "words", "match", "embed", "embedding_model")


def text_parameters(settings: Settings, table: Table) -> dict[str, Any]:
    if settings.words is not None and not settings.text:
        raise InputError("--words needs --text. Add that, or drop it.")
    if settings.given("embed", "embedding_model") and not settings.given("text", "match"):
        raise InputError("There is no text to embed. Name a column with --text, or two with --match.")
    return {
        "texts": table.expand(*settings.text),
        "phrases": settings.words == "phrases",
        "matches": [matched_columns(table, match) for match in settings.match],
        "embedder": embedder_for(settings),
    }


def matched_columns(table: Table, match: str) -> list[str]:
    names = table.expand(match)
    if len(names) != 2:
        raise FileError(table.path, f"--match takes two columns, not {listed(names)}. Write QUERY_COL,TEXT_COL.")
    return names


def embedder_for(settings: Settings) -> TextEmbedder | None:
    model = settings.embedding_model
    if model is None:
        return TextEmbedder() if settings.embed else None
    return TextEmbedder(str(Path(model).absolute()) if Path(model).is_dir() else model)  # To be found from anywhere.
