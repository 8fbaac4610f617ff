"""Tables of two compared texts, which are their own items."""

import os
import re
from dataclasses import replace

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io import FileError, Role, Sides, Source, Table, find_sides, is_prose, words_of

TEXT = "text"
PROMPT = "prompt"
_PROMPT = Role("prompt; question, instruction")


def text_sides(table: Table, first: str | None, second: str | None) -> Sides | None:
    """Return the columns of the two texts, if the table has such."""
    named = table.find(first), table.find(second)
    if named[0] and named[1]:
        return named[0], named[1]
    sides = find_sides(table, None, None, is_prose)
    return sides if sides and holds_prose(table, sides) else None


def holds_prose(table: Table, sides: Sides) -> bool:
    """Tell texts from the ids of items, whose table the user may have forgotten."""
    cells = pl.concat([table.text(name).alias(TEXT) for name in sides]).fill_null("")
    are_answers = {words_of(name)[0] for name in sides} == {"chosen", "rejected"}
    return are_answers or np.mean(cells.str.count_matches(r"\S+").to_numpy()) >= 3


def find_prompt(table: Table, sides: Sides) -> str | None:
    """Return the column of prompts, unless it is called so."""
    names = [name for names in _PROMPT.named(table.free_columns(sides)) for name in names if is_prose(table.text(name))]
    return None if table.find(PROMPT) else next(iter(names), None)


def answers_of(table: Table, sides: Sides, prompt_column: str = PROMPT) -> Table:
    """Return each row's first answer, then its second, apart from the conversation that leads to both."""
    sources = []
    for source in table.sources:
        rows = []
        pairs = zip(*(source.text(name).fill_null("") for name in sides), strict=True)
        for prompt, pair in zip(_prompts(source, prompt_column), pairs, strict=True):
            start = _answer_start(os.path.commonprefix(pair), prompt)  # noqa: RUF071
            rows += [(prompt or pair[0][:start].strip(), text[start:]) for text in pair]
        frame = pl.DataFrame(rows, dict.fromkeys((PROMPT, TEXT), pl.String), orient="row")
        sources.append(replace(source, frame=frame, lines=np.repeat(source.lines, 2)))
    return Table(tuple(sources))


def distinct_answers(answers: Table) -> tuple[Table, Ints]:
    """Keep each answer to a prompt once, sorted, and return the pairs as row numbers among those."""
    keys = pl.DataFrame([answers.text(PROMPT), answers.text(TEXT)]).with_row_index("row")
    first_use = keys.select(pl.col("row").first().over(PROMPT, TEXT)).to_series().to_numpy()
    pairs = np.unique(first_use, return_inverse=True)[1].reshape(-1, 2)
    distinct, places = answers.filter(first_use == np.arange(len(answers))).sorted_by(PROMPT, TEXT)
    return distinct, places[pairs]


def named_prompt(table: Table, sides: Sides, matches: list[str]) -> str:
    """Return the column that `match` names as the query."""
    names = table.expand(matches[0].removesuffix(f",{TEXT}"))
    if len(matches) > 1 or names[0] in sides or not set(names[1:]) <= set(sides):
        raise FileError(table.path, f"compared texts match one prompt. Write `match={'PROMPT_COL,' + sides[0]!r}`.")
    return names[0]


def _prompts(source: Source, name: str) -> list[str | None]:
    return source.text(name).fill_null("").to_list() if source.find(name) else [None] * len(source.frame)


def _answer_start(shared: str, prompt: str | None) -> int:
    if prompt is None:
        return max((match.end() for match in re.finditer(r"\n|[.?!:] ", shared)), default=0)
    if prompt and f"\n\n{prompt}\n\n" in f"\n\n{shared}":  # The prompt is given again, as a message.
        return shared.rindex("\n\n") + 2
    return len(prompt) if shared.startswith((f"{prompt} ", f"{prompt}\n")) else 0


def text_column(table: Table) -> str:
    """Return whichever usual column holds the texts to score."""
    name = table.find(TEXT, "completion", "response", "answer")
    if name is None:
        raise FileError(table.path, "the model scores texts. Give a column text, or the columns chosen and rejected.")
    return name


def single_answers(table: Table, prompt_column: str) -> Table:
    """Return the texts to score, beside their prompts."""
    name = text_column(table)
    sources = []
    for source in table.sources:
        prompts = pl.Series(PROMPT, _prompts(source, prompt_column), pl.String)
        sources.append(replace(source, frame=source.frame.with_columns(prompts, source.text(name).alias(TEXT))))
    return Table(tuple(sources))
