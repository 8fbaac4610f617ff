"""The names of columns, labels and items: matching them, and showing them in messages."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

from preflearn._utils.errors import some_names
from preflearn._utils.types import Array


def name_key(name: str) -> str:
    """Column names match whatever their letter case, and whether words are parted by space, - or _."""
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
