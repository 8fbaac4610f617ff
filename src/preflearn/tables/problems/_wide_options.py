"""The options of a table with a row per choice: those that its columns name, and those that its answers do."""

import difflib
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.ids import canonical_ids
from preflearn.io import MISSING_WORDS, FileError, Table, listed, name_key, words_of
from preflearn.tables.problems._wide_choices import MARK, attributes_of, rest_of

Codes = dict[str, str]
"""The option that each answer stands for, where it is not the option's own name."""


def read_codes(given: str | Mapping[str | int, str] | None) -> Codes:
    if given is None:
        return {}
    pairs = [part.split("=") for part in given.split(",")] if isinstance(given, str) else list(given.items())
    if any(len(pair) != 2 or not all(str(part).strip() for part in pair) for pair in pairs):
        raise InputError(f"`option_codes` takes answers and their options, as in 1=train,2=car; got {given!r}.")
    codes = {answer_key(str(answer)): str(option).strip() for answer, option in pairs}
    if len(codes) < len(pairs):
        raise InputError("`option_codes` has an answer twice. Give each answer one option.")
    return codes


def answer_key(answer: str) -> str:
    return name_key(canonical_ids([answer.strip()])[0])


def wide_options(
    table: Table, columns: Sequence[str], answers: Sequence[str], given: Codes
) -> tuple[list[str], Codes] | None:
    """Return the options and the answers' codes, or None if no columns come in a set per option."""
    named = _options_in(table, columns)
    codes = _codes_by_ending([answer for answer in answers if not attributes_of(columns, [answer])], named) | given
    if len(codes) < len(answers) - 1 and not given:
        codes = {}
    chosen = {name_key(option): option for option in sorted(codes.get(answer_key(one), one) for one in answers)}
    places = attributes_of(columns, [*chosen.values(), *given.values()])
    if not places and not named:
        return None
    with_columns = {option for _, option in places.values()}
    bare = [option for option in chosen.values() if name_key(option) not in map(name_key, with_columns)]
    unchosen = _unchosen(columns, places) if places else named
    doubtful = [option for option in bare if option not in given.values() and option.lower() not in MISSING_WORDS]
    is_doubtful = bool(doubtful and (unchosen or _is_misspelt(doubtful[0], with_columns)))
    if len(bare) > 1 or not places or is_doubtful:  # One option, such as "none", may have no attributes.
        raise FileError(table.path, _asking_for_codes(bare, answers, named))
    if bare and bare[0] not in given.values():
        warnings.warn(
            f"No column is named for {bare[0]!r}, so it counts as an option without attributes.", stacklevel=2
        )
    options = {name_key(option): option for option in (*unchosen, *with_columns, *chosen.values())}
    return sorted(options.values()), codes


def _is_misspelt(answer: str, options: Iterable[str]) -> bool:
    words = re.findall(r"[^\W_]+", " ".join(words_of(unicodedata.normalize("NFKC", answer))))
    return any(difflib.get_close_matches(name_key(option), words, cutoff=0.8) for option in options)


def _unchosen(columns: Sequence[str], places: dict[str, tuple[str, str]]) -> list[str]:
    """Return the options that have most of the attributes, though no answer names them."""
    stems = {name_key(stem) for stem, _ in places.values()}
    others = [name for name in columns if name not in places]
    endings = dict.fromkeys(rest_of(name, stem) for name in others for stem in sorted(stems))
    return [ending for ending in endings if ending and 2 * len(attributes_of(others, [ending])) > len(stems)]


def _options_in(table: Table, columns: Sequence[str]) -> list[str]:
    """Return the first or last words that columns share, as bus and car. Attributes are the ones of one size."""
    readings = []
    for pattern in (rf"(?P<stem>.+){MARK}(?P<option>[^\W_]+)", r"(?P<option>[^\W_]+)[\s_.:-]+(?P<stem>.+)"):
        by_stem: dict[str, dict[str, str]] = {}
        for found in filter(None, (re.fullmatch(pattern, name) for name in columns)):
            by_stem.setdefault(name_key(found["stem"]), {})[found["option"]] = found[0]
        shared = [names for names in by_stem.values() if len(names) > 1]
        if shared:
            unevenness = np.mean([np.std([_size(table, name) for name in names.values()]) for names in shared])
            # Availability may come in an order of its own, as in Swissmetro.
            fullest = max(shared, key=lambda names: (len(names), max(_size(table, name) for name in names.values())))
            readings.append((unevenness, list(fullest)))
    return min(readings, default=(0, []))[1]


def _size(table: Table, name: str) -> float:
    return float(np.log1p(np.abs(np.nan_to_num(table.parse(name, "numbers")[0])).mean()))


def _codes_by_ending(answers: Sequence[str], options: Sequence[str]) -> Codes:
    """Match choice3 with 3, or 3 with alt3, if every answer with such an ending has its option."""
    by_ending = {_ending(option): option for option in options}
    endings = {answer: ending for answer in answers if (ending := _ending(answer))}
    if len(by_ending) < len(options) or not set(endings.values()) <= set(by_ending):
        return {}
    return {answer_key(answer): by_ending[ending] for answer, ending in endings.items()}


def _ending(name: str) -> str | None:
    last = "".join(words_of(answer_key(name))[-1:])
    return last if last.isdigit() or len(last) == 1 else None


def _asking_for_codes(bare: Sequence[str], answers: Sequence[str], options: Sequence[str]) -> str:
    message = f"no column is named for the answers {listed(bare, 4)}."
    if not options:
        return f"{message} Rename the columns, as in 'price_{bare[0]}', or pass `option_codes`."
    known = {name_key(option) for option in options} & set(map(answer_key, answers))
    are_numbers = all(answer_key(answer).isdecimal() for answer in answers)
    if are_numbers:
        answers = sorted(answers, key=lambda answer: int(answer_key(answer)))
        options = sorted(options, key=int) if all(map(str.isdecimal, options)) else options
    else:
        answers = [answer for answer in answers if answer_key(answer) not in known]
        options = [option for option in options if name_key(option) not in known]
    if len(answers) != len(options) or (len(answers) > 1 and not are_numbers and not all(map(_ending, answers))):
        return f"{message} The columns name {listed(options)}. Pass `option_codes` as ANSWER=OPTION,ANSWER=OPTION."
    codes = ",".join(f"{answer}={option}" for answer, option in zip(answers, options, strict=True))
    return f"{message} Say which option each means. If they count the options in order, pass `option_codes={codes!r}`."
