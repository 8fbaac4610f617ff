"""What all leaderboards share: the items' numbers, the covariates, and the table itself."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from preflearn._utils.arrays import whole_if_possible
from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._intervals import Intervals, from_variances
from preflearn.consensus._profile import shared_ranks
from preflearn.targets import Groups, ids_as_series

ELO_PER_UNIT = 400 / np.log(10)
ELO_MEAN = 1000.0


def board_of(
    items: Array, scores: Floats, intervals: Intervals | None, played: Array, elo: bool, **more: Any
) -> pl.DataFrame:
    columns: dict[str, Any] = {"rank": shared_ranks(scores.round(8)), "item": ids_as_series(items), "score": scores}
    if intervals is not None:
        columns |= {name: values[: len(items)] for name, values in intervals._asdict().items()}
    columns["games"] = whole_if_possible(played)
    board = pl.DataFrame(columns | more).sort("rank", maintain_order=True)
    return on_elo_scale(board) if elo else board


def boards_by_kind(
    items: Array,
    kinds: list[str],
    item_kinds: Ints,
    estimates: tuple[Floats, Floats],
    played: Array,
    level: float,
    elo: bool,
    **more: Array,
) -> pl.DataFrame:
    """`estimates` are scores and their variances. Each kind's sum to 0. With several, the first column is `kind`."""
    boards = []
    for number in np.unique(item_kinds):
        own = item_kinds == number
        scores = estimates[0][own] - estimates[0][own].mean()
        intervals = from_variances(scores, estimates[1][own], critical_value(level))
        board = board_of(items[own], scores, intervals, played[own], elo, **{key: more[key][own] for key in more})
        boards.append(board.select(pl.lit(kinds[number]).alias("kind"), pl.all()) if len(kinds) > 1 else board)
    return pl.concat(boards)


def on_elo_scale(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col("^(score|lower|upper)$") * ELO_PER_UNIT + ELO_MEAN)


def refuse_deciding_covariate(number: int, when_won: Floats, when_lost: Floats) -> None:
    """Take a covariate's values in the games that the first side won or tied, and in those it lost or tied."""
    signs = np.sign(np.append(when_won, -when_lost))
    if signs.any() and not signs.min() < 0 < signs.max():
        raise InputError(
            f"Covariate {number} tells the winner of every game where it is not 0, so its effect is infinite. "
            "If the winner is always listed first, it must change sign when the winner was the other side."
        )


def number_items(pairs: Any) -> tuple[Array, Ints]:
    ids = np.array(pairs, dtype=object) if isinstance(pairs, list | tuple) else np.asarray(pairs)
    if ids.ndim == 3:  # The ids are tuples.
        ids = np.fromiter((tuple(one) for pair in pairs for one in pair), dtype=object).reshape(len(ids), -1)
    if ids.ndim != 2 or ids.shape[1] != 2 or not len(ids):
        raise InputError(f"pairs must have shape (m, 2), winner first, with at least one row; got {ids.shape}.")
    items = Groups.of(ids.ravel(), ids.size, "place of pairs")
    ends = items.codes.reshape(-1, 2)
    if (is_self := ends[:, 0] == ends[:, 1]).any():
        raise InputError(f"Pair {np.argmax(is_self)} has {ids[is_self].tolist()[0][0]!r} play itself. Drop such pairs.")
    return items.ids, ends


def as_covariates(covariates: ArrayLike | None, size: int) -> Floats:
    values = np.empty((size, 0)) if covariates is None else as_floats(covariates, "covariates")
    if values.ndim not in (1, 2) or len(values) != size:
        raise InputError(
            f"covariates must have a row for each of the {size} pairs or runners; got shape {values.shape}."
        )
    return values[:, None] if values.ndim == 1 else values
