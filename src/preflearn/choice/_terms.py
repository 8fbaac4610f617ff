"""The terms of a utility: features, constants per option, and features crossed with the options."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from preflearn._utils.errors import InputError, some_names
from preflearn._utils.types import Array, Floats, Ints, Mask
from preflearn.choice._sets import Steps
from preflearn.targets import Groups

ALL = -1
"""As a term's feature it stands for the constant 1, and as its option for every option."""


def feature_names(estimator: Any, given: Sequence[str] | None) -> list[str]:
    size = estimator.n_features_in_
    names = getattr(estimator, "feature_names_in_", [f"x{at}" for at in range(size)]) if given is None else given
    if len(names) != size:
        raise InputError(f"feature_names has {len(names)} names, but X has {size} columns. Name each one.")
    return [str(name) for name in names]


def among(wanted: Sequence[str] | None, names: list[str], parameter: str) -> Mask:
    wanted = [] if wanted is None else list(wanted)
    for name in wanted:
        if name not in names:
            raise InputError(f"{parameter} names {name!r}, which is no feature. They are {some_names(names, 20)}.")
    return np.isin(names, wanted)


def list_terms(is_free: Mask, is_crossed: Mask, varies: Mask, n_options: int, reference: int, constants: bool) -> Ints:
    """Return a row (feature, option) per term. What is the same throughout a set has no term for the reference."""
    others = [option for option in range(n_options) if option != reference]
    terms = [(ALL, option) for option in others] if constants else []
    for feature in np.flatnonzero(is_free).tolist():
        if not is_crossed[feature]:
            terms.append((feature, ALL))
        else:
            terms += [(feature, option) for option in (range(n_options) if varies[feature] else others)]
    if not terms:
        raise InputError("No term is left to estimate. Add a feature that differs between the options of a set.")
    return np.array(terms, dtype=np.int64)


def constants_of_empty_options(X: Floats, terms: Ints, options: Groups, steps: Steps) -> Ints:
    """Return a constant for each option without attributes, such as "none", unless the terms amount to one already.

    Without it, the other coefficients would have to explain how often that option is taken.
    """
    is_attribute = steps.differences(X).any(axis=0)
    rows = np.unique(steps.rows)
    has_attributes = X[rows][:, is_attribute].any(axis=1)
    added = np.empty((0, 2), dtype=np.int64)
    for option in np.setdiff1d(options.codes[rows], options.codes[rows[has_attributes]]):
        extended = np.vstack([terms, added, (ALL, option)])
        columns = steps.differences(design(X, extended, options.ids[options.codes], options.ids))
        others = normalize(columns[:, :-1], axis=0)
        residual = columns[:, -1] - others @ np.linalg.lstsq(others, columns[:, -1])[0]
        if np.abs(residual).max() > 1e-6:
            added = extended[len(terms) :]
    return added


def term_names(terms: Ints, features: list[str], options: Array) -> list[str]:
    names = [*features, "constant"]
    return [names[feature] + ("" if option == ALL else f":{options[option]}") for feature, option in terms]


def option_codes(options: Any, known: Array, n_rows: int, may_be_new: bool = False) -> Ints:
    if options is None:
        raise InputError("The model has terms per option. Pass each row's option as options.")
    asked = Groups.of(options, n_rows)
    code_of = {str(option): code for code, option in enumerate(known.tolist())}
    for option in asked.ids.tolist():
        if str(option) not in code_of and not may_be_new:
            raise InputError(
                f"The option {option!r} is new, so it has no terms of its own. Give it the name of the known option "
                f"that it is most like ({some_names(code_of, 12)}), or fit without terms per option."
            )
    return np.array([code_of.get(str(option), len(known)) for option in asked.ids.tolist()])[asked.codes]


def design(X: Floats, terms: Ints, options: Any, known: Array) -> Floats:
    """Return a column per term."""
    feature, option = terms.T
    if (option == ALL).all():
        return X if len(terms) == X.shape[1] else X[:, feature]
    # Where only an option such as "none" has a constant, the other names mean nothing.
    may_be_new = (feature[option != ALL] == ALL).all() and np.count_nonzero(option != ALL) < len(known) - 1
    codes = option_codes(options, known, len(X), bool(may_be_new))
    return np.column_stack([X, np.ones(len(X))])[:, feature] * ((option == ALL) | (option == codes[:, None]))
