"""A linear model as an expression in standard SQL."""

import json
import re
from collections.abc import Sequence
from typing import Any

from preflearn.exporters._description import Description, Written
from preflearn.exporters._inputs import Category, Inputs
from preflearn.exporters._json import linear_terms
from preflearn.preprocessing import SMALLEST_MISSING_MARK

_TERMS_PER_SUM = 100  # SQLite refuses an expression that is 1,000 deep.


def to_sql(model: Description, name: str) -> Written:
    labels = model.readout["scores"]
    sums = [_sum(_terms(model.inputs, linear_terms(model, score))) for score in range(len(labels))]
    if len(labels) > 1:
        sums = [f"{expression} AS {_name(label)}" for expression, label in zip(sums, labels, strict=True)]
    comment = f"-- {json.dumps(model.readout)}\n"  # JSON has no line break that could end it.
    return Written((comment + ",\n".join(sums) + "\n").encode())


def _terms(inputs: Inputs, linear: dict[str, Any]) -> list[str]:
    numbers = [_number(_name(name), inputs.gap_values, **term) for name, term in linear["numbers"].items()]
    categories = [_category(category, linear["categories"][category.name]) for category in inputs.categories]
    return [_double(linear["intercept"]), *numbers, *categories]


def _number(
    column: str,
    of_any_column: list[float],
    weight: float,
    center: float,
    gap: float | None,
    gap_values: Sequence[float] = (),
) -> str:
    centered = f"({column} - {_double(center)})" if center else column
    product = f"{_double(weight)} * {centered}"
    if gap is None:
        return product
    is_known = f"ABS({column}) < {_double(SMALLEST_MISSING_MARK)}"
    is_known += "".join(f" AND {column} <> {_double(value)}" for value in (*of_any_column, *gap_values))
    return f"CASE WHEN {is_known} THEN {product} ELSE {_double(gap)} END"


def _category(category: Category, weights: dict[str, float]) -> str:
    cell = f"TRIM(CAST({_name(category.name)} AS VARCHAR))"
    folded = f"REPLACE(REPLACE(LOWER({cell}), '  ', ' '), '  ', ' ')"
    for letter in sorted(set("".join(category.folded))):  # SQLite's LOWER knows only A to Z.
        if not letter.isascii() and letter.upper() != letter and letter.upper().lower() == letter:
            folded = f"REPLACE({folded}, {_text(letter.upper())}, {_text(letter)})"
    of_folded = {level: weights[level] for level in category.folded}
    # A column of floats spells the level 7 as 7.0.
    of_floats = {f"{level}.0": weights[level] for level in category.folded if re.fullmatch(r"-?\d+", level)}
    otherwise = _case(folded, of_floats | of_folded, "0")
    return _case(cell, {level: weights[level] for level in category.exact}, otherwise)


def _case(cell: str, weights: dict[str, float], otherwise: str) -> str:
    branches = "".join(f"\n      WHEN {_text(level)} THEN {_double(weight)}" for level, weight in weights.items())
    return f"CASE {cell}{branches}\n      ELSE {otherwise} END" if weights else otherwise


def _sum(terms: list[str]) -> str:
    if len(terms) > _TERMS_PER_SUM:
        return _sum([_sum(terms[start : start + _TERMS_PER_SUM]) for start in range(0, len(terms), _TERMS_PER_SUM)])
    return "(" + "\n  + ".join(terms) + ")"


def _double(value: float) -> str:
    """Without an exponent a literal is a DECIMAL, whose products overflow in DuckDB."""
    digits = repr(value)
    return digits if "e" in digits else f"{digits}e0"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
