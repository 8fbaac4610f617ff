"""A length that filler and repetition add little to."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from preflearn._utils.types import Floats
from preflearn.preprocessing._words import analyzer, distinct

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n+")  # noqa: RUF001
_DRAWN_OUT = re.compile(r"(.)\1{3,}")
_RUN = 4  # So many words that come again in the same order are a repeat.


def connected_lengths(texts: Sequence[str]) -> Floats:
    """Leave out repeats, and join sentences that share a stem. Return the root of the parts' summed squared lengths.

    Sentences that are all joined keep their number of characters. An unrelated sentence of half that length adds 12%.

    >>> connected_lengths(["Cats purr. A cat naps.", "Cats purr. Cats purr.", "Cats purr. Oh well."]).round()
    array([21., 10., 13.])
    """
    stems_of = analyzer()
    known, rows = distinct(texts)
    return np.array([_connected_length(text, stems_of) for text in known])[rows]


def _connected_length(text: str, stems_of: Callable[[str], list[str]]) -> float:
    sentences = _without_repeats(list(dict.fromkeys(_SENTENCE_END.split(_DRAWN_OUT.sub(r"\1", text)))))
    leaders = list(range(len(sentences)))

    def part_of(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    first_use: dict[str, int] = {}
    for number, sentence in enumerate(sentences):
        for stem in stems_of(sentence):
            leaders[part_of(number)] = part_of(first_use.setdefault(stem, number))
    sizes: Counter[int] = Counter()
    for number, sentence in enumerate(sentences):
        sizes[part_of(number)] += len(sentence)
    return math.hypot(*sizes.values())


def _without_repeats(sentences: list[str]) -> list[str]:
    words = [sentence.split() for sentence in sentences]
    folded = [word.casefold() for own in words for word in own]
    is_new = [True] * len(folded)
    first_use: dict[tuple[str, ...], int] = {}
    for start in range(len(folded) - _RUN + 1):
        if first_use.setdefault(tuple(folded[start : start + _RUN]), start) != start:
            is_new[start : start + _RUN] = [False] * _RUN
    flags = iter(is_new)
    return [" ".join(word for word in own if next(flags)) for own in words]
