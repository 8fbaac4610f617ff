"""Text to weighted terms. By default it is prepared as in Aiolli and Sperduti's patent experiment."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import Stemmer
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.errors import InputError
from preflearn._utils.private_api import Interval, StrOptions, check_parameters
from preflearn._utils.types import Array, Ints, Matrix
from preflearn.targets import is_missing_value

# Scripts that put no spaces between words: Thai and Lao, Burmese, Khmer, kana, and Chinese characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_ASCII_WORD = re.compile("[a-z]{2,}")
_NEGATIONS = frozenset("neither never no nobody none nor not nothing nowhere without".split())
_CONTRACTED_NOT = re.compile(r"n't\b|(?<=\bcan)not\b")
_NUMBER_OR_MARK = re.compile(r"(\d+(?:[.,]\d+)*|[?!])")


class TextVectorizer(TransformerMixin, BaseEstimator):
    """Drop stop words, numbers and punctuation, stem, and weigh by "ltc" tf-idf.

    A term weighs (1 + ln tf) · ln(N / df), and each row has length 1. Words in other scripts are kept
    whole, with their accents and vowel signs; scripts without spaces are cut into pairs of characters.

    Parameters
    ----------
    stop_words : "auto", "english", a list of words, or None
        By default English ones, and none with `phrases`.
    stem : bool
        Apply Porter's stemmer to words in the English alphabet.
    min_df : "auto" or int
        Keep terms that occur in at least this many texts. By default 2 if there are over 1,000 texts, and else 1.
    max_features : int, optional
        Keep at most this many terms, the most frequent.
    phrases : bool
        For how a text says something, beside what it is about: also keep negations, numbers, ? and !, and each pair
        of neighbouring terms.

    Attributes
    ----------
    terms_ : list of str
    idf_ : array of shape (n_terms,)

    Examples
    --------
    >>> TextVectorizer().fit(["The 3 rankings were ranked.", "Learning to rank!"]).terms_
    ['learn', 'rank']
    >>> TextVectorizer(phrases=True).fit(["Not safe"]).terms_
    ['not', 'not safe', 'safe']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "stop_words": [StrOptions({"auto", "english"}), list, None],
        "stem": ["boolean"],
        "min_df": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "phrases": ["boolean"],
    }

    def __init__(
        self,
        *,
        stop_words: str | list[str] | None = "auto",
        stem: bool = True,
        min_df: int | str = "auto",
        max_features: int | None = None,
        phrases: bool = False,
    ) -> None:
        self.stop_words = stop_words
        self.stem = stem
        self.min_df = min_df
        self.max_features = max_features
        self.phrases = phrases

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> Matrix:
        """Learn the terms of some texts, and return their CSR matrix."""
        check_parameters(self)
        texts = as_texts(X)
        min_df = self.min_df
        if min_df == "auto":  # In a large collection, words that occur once are half the terms and teach little.
            min_df = 2 if len(texts) > 1000 else 1
        counter = CountVectorizer(analyzer=self._analyzer(), min_df=min_df, max_features=self.max_features)
        try:
            counts = counter.fit_transform(texts)
        except ValueError:
            raise InputError(
                f"No word is left that occurs in {min_df} or more texts, once stop words and numbers are dropped. "
                "Check the texts, lower min_df, or set stop_words=None."
            ) from None
        self.preparation_ = 1  # A new way to split or stem words gets the next number; stored models keep theirs.
        self.terms_: list[str] = counter.get_feature_names_out().tolist()
        self.idf_ = np.log(len(texts) / np.bincount(counts.indices))
        return self._weighted(counts)

    def transform(self, X: Iterable[str]) -> Matrix:
        """Return a CSR matrix. A text with no known term, or a missing one, is a row of zeros."""
        check_is_fitted(self)
        texts, rows = distinct(as_texts(X))
        weights = self._weighted(CountVectorizer(analyzer=self._analyzer(), vocabulary=self.terms_).transform(texts))
        return weights if len(texts) == len(rows) else weights[rows]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.terms_, dtype=object)

    def _weighted(self, counts: Matrix) -> Matrix:
        weights = sparse.csr_array(counts, dtype=np.float64).sorted_indices()
        weights.data = (1 + np.log(weights.data)) * self.idf_[weights.indices]
        weights.eliminate_zeros()
        return normalize(weights, copy=False)

    def _analyzer(self) -> Callable[[str], list[str]]:
        stop_words = self.stop_words
        if stop_words == "auto":
            stop_words = None if self.phrases else "english"
        return analyzer(stop_words, stem=self.stem, phrases=self.phrases)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def analyzer(
    stop_words: str | list[str] | None = "english", *, stem: bool = True, phrases: bool = False
) -> Callable[[str], list[str]]:
    """Return the function from a text to its terms."""
    dropped = ENGLISH_STOP_WORDS if stop_words == "english" else set(map(_folded, stop_words or ()))
    if phrases:
        dropped = dropped - _NEGATIONS
    stemmer = Stemmer.Stemmer("porter")

    @functools.cache
    def term_of(word: str) -> str:
        if word in dropped:
            return ""
        return stemmer.stemWord(word) if stem and word.isascii() else word

    def terms_of(text: str) -> list[str]:
        words = _words_and_numbers(_folded(text)) if phrases else _words(_folded(text))
        terms = list(filter(None, map(term_of, words)))
        return [*terms, *map(" ".join, itertools.pairwise(terms))] if phrases else terms

    return terms_of


def distinct(texts: Iterable[str]) -> tuple[list[str], Ints]:
    """Return the different texts in the order of their first use, and each text's number among them."""
    row_of: dict[str, int] = {}
    rows = [row_of.setdefault(text, len(row_of)) for text in texts]
    return list(row_of), np.array(rows, dtype=np.int64)


def _words_and_numbers(text: str) -> list[str]:
    text = text.replace("’", "'").replace("can't", "cannot").replace("won't", "will not")
    parts = _NUMBER_OR_MARK.split(_CONTRACTED_NOT.sub(" not", text))  # Every second part is a match.
    return [word for index, part in enumerate(parts) for word in ([part] if index % 2 else _words(part))]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words = []
    for unspaced, word in _word_pattern().findall(text):
        if unspaced:
            words += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        elif len(word) > 1 or unicodedata.category(word) == "Lo":  # One Korean syllable can be a word.
            words.append(word)
    return words


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, and so would cut Hindi or Tamil words at every vowel.
    marks = "".join(chr(code) for code in range(0x20000) if unicodedata.category(chr(code))[0] == "M")
    letter = rf"[^\W\d_{_UNSPACED}]"
    return re.compile(rf"((?:(?=[{_UNSPACED}])(?:[^\W\d]|[{marks}]))+)|({letter}(?:{letter}|[{marks}])*)")


def as_texts(X: Any, taker: str = "TextVectorizer") -> list[str]:
    if isinstance(X, str | bytes) or len(getattr(X, "shape", (0,))) != 1:
        raise InputError(f"{taker} takes one text per row. Pass a list of strings, or one column as frame['text'].")
    texts = ["" if is_missing_value(text) else text for text in X]
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"Row {row} holds a {type(text).__name__}, not text. Convert it with str, or decode it.")
    return texts
