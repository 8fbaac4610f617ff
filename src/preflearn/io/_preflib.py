"""PrefLib files of every kind (soc, soi, toc, toi, cat), in the present layout and the older one."""

import datetime
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Floats
from preflearn.io._files import FileError, PathLike, read_text
from preflearn.io._writing import write_bytes
from preflearn.targets import check_ranks, orderings_from_ranks

MAX_ITEMS, MAX_CELLS = 100_000, 1 << 28
_NUMBER = r"[0-9]{1,15}"
_TIER = re.compile(rf"({_NUMBER})|\{{((?:{_NUMBER}(?:,{_NUMBER})*)?)\}}")
_ORDER = re.compile(rf"(?:(?:{_TIER.pattern})(?:,(?:{_TIER.pattern}))*)?")


@dataclass(frozen=True)
class Rankings:
    """Rankings of named items."""

    ranks: Floats
    """A row per ranking and a column per item: 1 is best, equal values tie, NaN is unranked."""
    weight: Floats
    """The number of voters behind each row."""
    items: list[str]


def read_preflib(path: PathLike) -> Rankings:
    """Read a PrefLib file. In a .cat file, an item's rank is the number of its category."""
    return parse_preflib(read_text(path).decode(), path)


def looks_like_preflib(text: str) -> bool:
    head = text[:200_000].lstrip()
    return bool(re.search(r"(?im)^#\s*NUMBER ALTERNATIVES\s*:", head) or re.match(r"[0-9]+\s*\n\s*[01]\s*,", head))


def parse_preflib(text: str, path: PathLike) -> Rankings:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not looks_like_preflib(text):
        raise FileError(
            path, "this is no PrefLib file, as it lacks the line '# NUMBER ALTERNATIVES: n'. Add its header."
        )
    is_new = lines[0][1].startswith("#")
    header, body = _new_header(lines) if is_new else _old_header(lines, path)
    stated = header.get("NUMBER ALTERNATIVES", "")
    if not re.fullmatch(_NUMBER, stated) or not 0 < int(stated) <= MAX_ITEMS or int(stated) * len(body) > MAX_CELLS:
        raise FileError(
            path, f"NUMBER ALTERNATIVES is {stated[:20]!r}, not a count within the limit of {MAX_ITEMS:,}. Correct it."
        )
    size, first = int(stated), 0 if "ALTERNATIVE NAME 0" in header else 1
    ranks, weight = np.full((len(body), size), np.nan), np.zeros(len(body))
    has_repeat = np.zeros(len(body), dtype=bool)
    for row, (number, line) in enumerate(body):
        count, _, order = re.sub(r"\s*([,:{}])\s*", r"\1", line).rstrip(",").partition(":" if is_new else ",")
        if not re.fullmatch(_NUMBER, count) or not _ORDER.fullmatch(order):
            raise FileError(path, f"{line[:40]!r} is not a count and an order. Write it like 13: 1,{{4,3}},2", number)
        weight[row], rank = int(count), 1
        for single, tied in _TIER.findall(order):
            tier = [int(item) - first for item in (single or tied).split(",") if item]
            if unknown := [item + first for item in tier if not 0 <= item < size]:
                raise FileError(path, f"item {unknown[0]} is not among the {size}. Correct it.", number)
            new = [item for item in set(tier) if np.isnan(ranks[row, item])]
            has_repeat[row] |= len(new) < len(tier)
            ranks[row, new] = rank
            rank += 1 if "NUMBER CATEGORIES" in header else len(new)
    if has_repeat.any():
        warnings.warn(
            f"{path}: an item is listed twice in {counted(has_repeat.sum(), 'orders')}. It keeps its best place.",
            stacklevel=3,
        )
    voters = header.get("NUMBER VOTERS", "")
    if not len(body) or (re.fullmatch(_NUMBER, voters) and int(voters) != weight.sum()):
        raise FileError(
            path, f"it lists {weight.sum():g} voters, but its header says {voters[:20]}. Check that it is whole."
        )
    names = [header.get(f"ALTERNATIVE NAME {item}") or str(item) for item in range(first, first + size)]
    return Rankings(ranks, weight, names)


def _new_header(lines: list[tuple[int, str]]) -> tuple[dict[str, str], list[tuple[int, str]]]:
    entries = (line[1:].partition(":") for _, line in lines if line.startswith("#"))
    header = {" ".join(key.upper().split()): value.strip() for key, _, value in entries}
    return header, [(number, line) for number, line in lines if not line.startswith("#")]


def _old_header(lines: list[tuple[int, str]], path: PathLike) -> tuple[dict[str, str], list[tuple[int, str]]]:
    size = int(lines[0][1]) if re.fullmatch(_NUMBER, lines[0][1]) else len(lines)
    if len(lines) < size + 2 or not re.fullmatch(r"\d+\s*,\s*\d+\s*,\s*\d+", lines[size + 1][1]):
        raise FileError(
            path, "the count of items must be followed by their names and a line of three counts. Correct it."
        )
    names = (line.partition(",") for _, line in lines[1 : size + 1])
    header = {f"ALTERNATIVE NAME {number.strip()}": name.strip() for number, _, name in names}
    counts = {"NUMBER ALTERNATIVES": str(size), "NUMBER VOTERS": lines[size + 1][1].split(",")[0].strip()}
    return header | counts, lines[size + 2 :]


def write_preflib(
    path: PathLike, Y: ArrayLike, weight: ArrayLike | None = None, *, items: Sequence[str] | None = None
) -> str:
    """Write ranks with equal orders merged, and return the narrowest type that fits: soc, soi, toc or toi."""
    ranks = check_ranks(Y)
    counts, size = as_weights(weight, "weight", len(ranks), "ranking"), ranks.shape[1]
    items = [f"Item {number + 1}" for number in range(size)] if items is None else items
    names = [" ".join(str(name).split()) for name in items]
    if (counts % 1).any() or len(names) != size:
        raise InputError("PrefLib needs whole numbers of voters, and one name per column. Check weight and items.")
    if len(set(names)) < size or "" in names:
        raise InputError("PrefLib needs a different name for each item. Check items.")
    ranks, counts = ranks[counts > 0], counts[counts > 0]
    orders: Counter[str] = Counter()
    for ordering, count in zip(orderings_from_ranks(ranks, range(1, size + 1)), counts, strict=True):
        orders[",".join(map(_written_tier, ordering))] += int(count)
    kind = ("to" if "{" in "".join(orders) else "so") + ("i" if np.isnan(ranks).any() else "c")
    today = datetime.date.today().isoformat()
    header = {
        "FILE NAME": Path(path).name,
        "TITLE": Path(path).stem,
        "DESCRIPTION": "",
        "DATA TYPE": kind,
        "MODIFICATION TYPE": "original",
        "RELATES TO": "",
        "RELATED FILES": "",
        "PUBLICATION DATE": today,
        "MODIFICATION DATE": today,
        "NUMBER ALTERNATIVES": size,
        "NUMBER VOTERS": orders.total(),
        "NUMBER UNIQUE ORDERS": len(orders),
    } | {f"ALTERNATIVE NAME {number}": name for number, name in enumerate(names, 1)}
    lines = [f"# {key}: {value}" for key, value in header.items()]
    lines += [f"{count}: {order}" for order, count in orders.most_common()]
    write_bytes(path, "".join(line + "\n" for line in lines).encode())
    return kind


def _written_tier(tier: int | tuple[int, ...]) -> str:
    return "{" + ",".join(map(str, tier)) + "}" if isinstance(tier, tuple) else str(tier)
