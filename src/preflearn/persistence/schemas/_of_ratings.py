"""What models of games, rankings and recommendations consist of."""

import numpy as np

from preflearn.persistence._checks import (
    Check,
    all_of,
    among,
    array,
    count,
    figure,
    flag,
    floats,
    indices,
    list_of,
    optional,
    or_none,
    record,
    rule,
    text,
    when,
)
from preflearn.persistence.schemas._of_calibration import POSITIVE

_PRIOR = {"alpha_": floats(), "spread_": or_none(floats()), "spread_error_": floats()}
_GAMES = record(
    {
        "n_items": count("players"),
        "first": indices("games", below="players"),
        "second": indices("games", below="players"),
        "covariates": floats("games", "effects"),
        "clusters": or_none(when(lambda codes, _: np.ndim(codes) == 2, indices("games", 2), indices("games"))),
        "counts": floats(3, "games"),
        "models_ties": flag,
        "own_variances": or_none(floats("players")),
    }
)
_ROW_DIGESTS = optional(
    rule(
        "a list of rows of whole numbers",
        lambda files, _: (
            isinstance(files, list)
            and all(isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind == "i" for rows in files)
        ),
    )
)
BRADLEY_TERRY = record(
    {
        "items_": array("players"),
        "scores_": floats("players"),
        "coef_": floats("effects"),
        "tie_weight_": floats(),
        **_PRIOR,
        "log_likelihood_": figure,
        "clusters_": or_none(array("clusters")),
        "games_": _GAMES,
        "row_digests_": _ROW_DIGESTS,
    }
)
_NOT_NEGATIVE = rule("0 or more", lambda values, _: (np.asarray(values) >= 0).all())
_OF_EACH_KIND = when(lambda values, _: np.ndim(values), list_of(floats(), lambda n: len(n.kinds_)), floats())
_DYNAMICS = dict.fromkeys("level_variance drift_variance form_variance fading_rate".split(), _OF_EACH_KIND)
_DYNAMICS |= dict.fromkeys("context_variance tie_width margin_scale margin_variance place_decay".split(), floats())


def _sizes(of: str, total: str, least: int) -> Check:
    """The compiled filter trusts them."""
    wanted = f"counts from {least} that sum to the number of {total}"
    return all_of(indices(of), rule(wanted, lambda sizes, n: sizes.min() >= least and sizes.sum() == getattr(n, total)))


_CONTESTS: dict[str, Check] = {
    "items_": array("players"),
    "kinds_": list_of(text),
    "item_kinds_": indices("players", below=lambda n: len(n.kinds_) or 1),
    "coef_": floats("effects"),
    "row_digests_": _ROW_DIGESTS,
    "games_": record(
        {
            "times": floats("games"),
            "margins": floats("games", gaps=True),
            "contexts": all_of(
                array("games"),
                rule(
                    "numbers of contexts, or -1",
                    lambda codes, n: (
                        codes.dtype.kind == "i" and np.isin(codes, np.arange(-1, getattr(n, "settings", 0))).all()
                    ),
                ),
            ),
            "places": floats("sides"),
            "covariates": floats("sides", "effects"),
            "members": indices("entries", below="players"),
            "n_sides": _sizes("games", "sides", 2),
            "n_members": _sizes("sides", "entries", 1),
        }
    ),
}
DYNAMIC_RATINGS = record(
    {
        "contexts_": array("settings"),
        **_CONTESTS,
        "has_dates_": flag,
        "dynamics_": record({name: all_of(check, _NOT_NEGATIVE) for name, check in _DYNAMICS.items()}),
        "stages_": floats("stages", lambda n: 5 + 4 * (len(n.kinds_) or 1)),
        "forecasts_": floats(lambda n: n.sides if n.kinds_ else n.games),
        "tie_forecasts_": floats("games"),
    }
)
PLACKETT_LUCE = when(
    lambda fitted, _: "kinds_" in fitted,
    record(
        {
            **_CONTESTS,
            **dict.fromkeys(("scores_", "variances_"), floats("players")),
            "spreads_": floats(lambda n: len(n.kinds_), above=0),
        }
    ),
    record(
        {
            "scores_": floats("items"),
            "worths_": floats("items"),
            "own_variances_": or_none(floats("items")),
            **_PRIOR,
            "log_likelihood_": figure,
        }
    ),
)
_RANKS = all_of(floats("items"), rule("ranks", lambda ranks, n: ((ranks >= 1) & (ranks <= n.items)).all()))
MALLOWS = record({"center_": _RANKS, "concentration_": floats(), "log_likelihood_": figure})
RECOMMENDER = record(
    {
        "users_": array("users"),
        "items_": array("items"),
        "user_factors_": floats("users", "factors"),
        "item_factors_": floats("items", "factors"),
        "user_bias_": floats("users"),
        "item_bias_": floats("items"),
        "popularity_": indices("items"),
        "seen_items_": indices("interactions", below="items"),
        "seen_starts_": all_of(
            indices(lambda n: n.users + 1),
            rule(
                "offsets that rise from 0 to the length of seen_items_",
                lambda starts, n: starts[0] == 0 and starts[-1] == n.interactions and (starts[1:] >= starts[:-1]).all(),
            ),
        ),
        "seen_weights_": floats("interactions"),
        "item_weights_": or_none(
            all_of(
                floats("items", "items", may_be_sparse=True), rule("sparse", lambda rows, _: hasattr(rows, "indptr"))
            )
        ),
        "model_": among("factors", "item-to-item"),
        "feedback_": or_none(among("implicit", "graded", "pairwise", "ordinal")),
        "half_life_": all_of(figure, rule("above 0", lambda half_life, _: half_life > 0)),
        "mean_weight_": POSITIVE,
        "rating_scale_": floats(2),
        "grades_": floats("grades"),
        "thresholds_": floats(lambda n: max(n.grades - 1, 0)),
    }
)
