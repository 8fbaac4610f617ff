"""How the columns without a role become features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from preflearn._utils.options import Columns, Options, Value


@dataclass(frozen=True, kw_only=True, repr=False)
class Features(Options):
    """Which columns are features, and of what kind. Each takes names, several joined by commas, or patterns."""

    title = "Features"
    common = ("text", "category", "ignore")

    text: Columns = ()
    """Prose, to be read as words."""
    category: Columns = ()
    """Its values are codes, and no amounts."""
    number: Columns = ()
    """Its values are amounts, though some look like ids or codes."""
    ignore: Columns = ()
    """Leave out a column, or a pattern such as 'note*'."""
    columns: Annotated[Sequence[str], Value("PATTERN")] = ()
    """Use only these columns, such as 'Chair*'."""
    no_scale: bool = False
    """Do not standardise numbers."""
    words: Literal["stems", "phrases"] | None = None
    """phrases adds negations, numbers, word pairs and length. By default phrases for pairs, else stems."""
    match: Annotated[Sequence[str], Value("QUERY_COL,TEXT_COL")] = ()
    """Add how well a text matches a query."""
    embed: bool = False
    """Also read texts with a pretrained encoder."""
    embedding_model: str | None = None
    """Embed with this Hugging Face model, or folder."""
    query_prompt: Annotated[str | None, Value("TEXT")] = None
    """What the encoder wants before a query, if its files do not say."""
    document_prompt: Annotated[str | None, Value("TEXT")] = None
    """Likewise, before a text that is matched with a query."""
    cross_encoder: Annotated[str | None, Value("NAME")] = None
    """Add this reranker's score of each match."""
