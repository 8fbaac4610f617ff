"""Tables of chosen and rejected texts, which are their own items."""

import os
import re
from dataclasses import replace

import numpy as np
import polars as pl

from preflearn.io import FileError, Table

TEXT = "text"


def has_text_pairs(table: Table) -> bool:
    return bool(table.find("chosen") and table.find("rejected"))


def answers_of(table: Table) -> Table:
    """Return each row's chosen answer, then its rejected one. Without a prompt column, both begin with the prompt."""
    sources = []
    for source in table.sources:
        texts = []
        for pair in zip(*(source.text(name).fill_null("") for name in ("chosen", "rejected")), strict=True):
            shared = "" if source.find("prompt") else os.path.commonprefix(pair)  # noqa: RUF071
            start = max((match.end() for match in re.finditer(r"\n|[.?!:] ", shared)), default=0)
            texts += [text[start:] for text in pair]
        sources.append(replace(source, frame=pl.DataFrame({TEXT: texts}), lines=np.repeat(source.lines, 2)))
    return Table(tuple(sources))


def single_answers(table: Table) -> Table:
    """Return the texts to score, from whichever usual column holds them."""
    name = table.find(TEXT, "completion", "response", "answer")
    if name is None:
        raise FileError(table.path, "the model scores texts. Give a column text, or the columns chosen and rejected.")
    return Table(
        tuple(
            replace(source, frame=source.frame.with_columns(source.text(name).alias(TEXT))) for source in table.sources
        )
    )
