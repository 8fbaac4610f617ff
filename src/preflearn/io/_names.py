"""The names of columns, labels and items: matching them, and showing them in messages."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from preflearn._utils.errors import some_names
from preflearn._utils.types import Array

_TYPE = re.compile(r"(?i):(float|double|int|integer|long|number|token|str|string|bool|boolean)(\d*|_seq)$")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """Return the words of a column's name, without a declared type.

    >>> words_of("playerID"), words_of("Player_id:token"), words_of("data.answer1")
    (('player', 'id'), ('player', 'id'), ('data', 'answer', '1'))
    """
    return tuple(re.findall(r"[^\s_.:-]+", _WORD_START.sub(" ", _TYPE.sub("", name)).casefold()))


def column_key(name: str) -> str:
    """Columns match by their words, however those are parted. Numbers stay apart, so x1_2 is not x12."""
    return re.sub(r"(?<=\D) | (?=\D)", "", " ".join(words_of(name))) or name


def name_key(name: str) -> str:
    """A name in a cell matches whatever its letter case, and whether words are parted by space, - or _."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def warn_of_case(names: Iterable[str]) -> None:
    spellings: dict[str, list[str]] = {}
    for name in sorted(set(names)):
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(name)
    if alike := [name for group in spellings.values() if len(group) > 1 for name in group]:
        warnings.warn(
            f"Names that differ only in case, width or a final stop stay apart: {listed(alike, 6)}. Respell any slips.",
            stacklevel=2,
        )


def as_written(values: Array) -> list[str]:
    """Spell a model's labels or ids as `Table.text` would: 7, not 7.0."""
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values.tolist()]


def listed(names: Iterable[Any], at_most: int = 12) -> str:
    return some_names((str(name)[:40] for name in names), at_most)


def telling_columns(columns: Sequence[str]) -> str:
    """End a message about a column that was not found."""
    if len(columns) == 1:
        return f"The only column is {columns[0]!r}. If a sign in it parts the columns, name that with `separator`."
    return f"The columns are {listed(columns, 40)}."
