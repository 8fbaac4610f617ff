"""The classes that a model file may hold, and what each must consist of.

To add one, write its schema and list it in `CLASSES`. An estimator is stored by its parameters and its attributes
that end in `_`; a dataclass by its fields. A change to what is stored needs a step in `_migrations.py`.
"""

import importlib
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from preflearn import tables
from preflearn.persistence._checks import (
    Check,
    SchemaError,
    Scope,
    all_of,
    among,
    anything,
    array,
    count,
    dict_of,
    figure,
    flag,
    floats,
    indices,
    instance,
    list_of,
    optional,
    or_none,
    record,
    rule,
    text,
    tuple_of,
    when,
)

_INPUT: dict[str, Check] = {
    "n_features_in_": count("features", least=1),
    "feature_names_in_": optional(array("features")),
}
_POSITIVE = floats(above=0)

# Calibration

_CHANCES = {
    "SelectionChances": record(
        {
            "weights": floats(4),
            "sizes": floats(2, above=0),
            "lowest_grade": floats(),
            "ceiling": all_of(_POSITIVE, rule("at most 1", lambda value, scope: value <= 1)),
        }
    ),
    "SigmoidChances": record({"slope": floats(), "intercept": floats()}),
    "SoftmaxChances": record({"slope": _POSITIVE, "width": _POSITIVE}),
}
_ACCEPTANCE = record(
    dict.fromkeys(("cuts", "precisions", "coverages"), floats("points")) | {"counts": floats("points", above=0)}
)
_ACCEPTS: dict[str, Check] = {
    "acceptance_": optional(instance({"Acceptance": _ACCEPTANCE})),
    "route_cuts_": optional(floats(100)),
}


def _chances(*names: str) -> Check:
    return optional(instance({name: _CHANCES[name] for name in names}))


_OF_ROWS, _OF_LABELS = _chances("SelectionChances"), _chances("SigmoidChances", "SoftmaxChances")

# Margin machines

_ONLINE_STATE = record(
    {
        **dict.fromkeys(("theta", "mean", "squares"), floats("parameters")),
        **dict.fromkeys(("n_seen", "weight_rate", "offset_rate"), floats()),
    }
)
_THRESHOLDS = when(lambda cuts, _: np.ndim(cuts) == 2, floats("labels", "cuts"), floats("cuts"))
_OFFSETS: dict[str, Check] = {"intercept": floats("labels?"), "thresholds": _THRESHOLDS}
_WEIGHTS: dict[str, Check] = {
    **_OFFSETS,
    "coding": or_none(floats("labels", "codes")),
    "total_cost": floats(),
    "online": or_none(instance({"OnlineState": _ONLINE_STATE})),
}
_KERNEL = record({"gamma": _POSITIVE, "degree": count(), "coef0": floats()})
_SCORERS = {
    "FittedLinear": record(_WEIGHTS | {"coef": floats("labels?", "features")}),
    "FittedKernel": record(
        {
            **_WEIGHTS,
            "kernel": instance({"Kernel": _KERNEL}),
            "dual_coef": floats("labels?", "n_support"),
            # A precomputed kernel keeps no rows, and its support numbers the columns of X.
            "support_vectors": when(
                lambda rows, _: getattr(rows, "shape", None) == (0, 0),
                floats(0, 0),
                floats("n_support", "features", may_be_sparse=True),
            ),
            "support": indices(
                "n_support", below=lambda n: math.inf if n.support_vectors.shape[0] else _size("features")(n)
            ),
            "cholesky": or_none(floats("n_support", "n_support")),
        }
    ),
}


def _follows_parent(child: Any, n: Scope) -> bool:
    """Or a walk down a tree could go round in a circle."""
    is_leaf = getattr(n, "left", child) == 0
    return bool(np.where(is_leaf, child == 0, child > np.arange(n.nodes)).all())


def _size(name: str) -> Any:
    """A part is also checked on its own, before its holder has fixed this size."""
    return lambda n: getattr(n, name, math.inf)


_CHILDREN = all_of(indices("nodes", below="nodes"), rule("after their parents", _follows_parent))
_FOREST = record(
    {
        "value": floats("nodes"),
        "root": indices("trees", below="nodes"),
        "label": indices("trees", below=_size("labels")),
        "feature": indices("nodes", below=_size("features")),
        "threshold": floats("nodes"),
        "left": _CHILDREN,
        "right": _CHILDREN,
        "gap_goes_left": floats("nodes"),
        "masks": indices("words"),
        "mask_stop": indices("nodes", below=lambda n: n.words + 1),
        "mask_start": all_of(
            indices("nodes"), rule("at most mask_stop", lambda start, n: (start <= n.mask_stop).all())
        ),
    }
)
_LEVELS = rule(
    "the categories of some columns",
    lambda levels, n: (
        isinstance(levels, dict)
        and all(
            isinstance(column, int) and 0 <= column < _size("features")(n) and isinstance(levels[column], list)
            for column in levels
        )
    ),
)
_SCORERS["FittedTrees"] = record(
    _OFFSETS | {"forest": instance({"Forest": _FOREST}, "features", "labels"), "levels": _LEVELS}
)


def _takes_its_columns(member: Any, n: Scope) -> None:
    _check_member(member, Scope(features=len(n.columns), labels=n.labels))


def _takes_its_encoding(member: Any, n: Scope) -> None:
    _check_member(member, Scope(features=len(n.encoding.sources), labels=n.labels))


def _check_member(member: Any, inner: Scope) -> None:
    instance({name: _SCORERS[name] for name in ("FittedLinear", "FittedKernel", "FittedTrees")}, *vars(inner))(
        member, inner
    )


_SCORERS["FittedOnColumns"] = record(
    _OFFSETS | {"columns": indices("n_columns", below=_size("features")), "member": _takes_its_columns}
)
_ONE_HOT_ENCODING = record(
    {
        "means": floats("features"),
        "scales": floats("features", above=0),
        "flagged": indices("n_flagged", below="features"),
        "levels": _LEVELS,
    }
)
_SCORERS["FittedOneHot"] = record(
    _OFFSETS | {"encoding": instance({"OneHotEncoding": _ONE_HOT_ENCODING}, "features"), "member": _takes_its_encoding}
)
_SCORERS["FittedAverage"] = record(
    _OFFSETS
    | {"members": list_of(instance(dict(_SCORERS), "features", "labels"), "n_members"), "weights": floats("n_members")}
)
_MACHINE: dict[str, Check] = {
    **_INPUT,
    **_ACCEPTS,
    "calibration_": _OF_LABELS,
    "scorer_": instance(_SCORERS, "features", "labels", "cuts"),
    "objective_": or_none(figure),
    "duality_gap_": or_none(figure),
    "n_iter_": count(),
}


def _machine(*rules: Check, **own: Check) -> Check:
    return all_of(record(_MACHINE | own), *rules)


_TARGET_SHAPE = all_of(
    list_of(count("labels")),
    rule("the shape of one row of y", lambda shape, n: len(shape) == 1 or (not shape and n.labels == 1)),
)
_ONE_SCORE = rule("a model of one score", lambda _, n: n.labels == 1)
_EXAMINATION = record(
    {
        "log_chances": floats(17),
        "covariance": floats(17, 17),
        "last_position": count(least=1),
        "evidence": among("moves", "features", "given"),
    }
)
_INSTANCE_RANKER = _machine(
    _ONE_SCORE, is_grouped_=flag, calibration_=_OF_ROWS, examination_=optional(instance({"Examination": _EXAMINATION}))
)
_OBJECT_RANKER = _machine(
    _ONE_SCORE,
    calibration_=_chances("SigmoidChances"),
    items_=optional(array("items")),
    own_terms_=optional(floats("items")),
    feature_share_=optional(floats()),
)
_CLASSIFIER = _machine(classes_=array("labels"), q_=count(least=1))
_TWO_CLASSES = all_of(
    array("classes"),
    # A stream may have shown only one class so far.
    rule("two classes", lambda _, n: n.labels == 1 and (n.classes == 2 or (n.classes == 1 and n.objective_ is None))),
)
_MULTILABEL = _machine(is_multilabel_=flag, classes_=when(lambda _, n: n.is_multilabel_, array("labels"), _TWO_CLASSES))
_REGRESSOR = _machine(target_shape_=_TARGET_SHAPE, level_=floats("labels"), epsilon_=floats())
_LAYERED = _machine(rule("a model with a threshold", lambda _, n: n.cuts), decision_threshold_=floats())
_ORDINAL = _machine(
    order_=array(lambda n: n.cuts + 1),
    classes_=array(lambda n: n.cuts + 1),
    target_shape_=_TARGET_SHAPE,
    logit_slopes_=floats("labels"),
    logit_thresholds_=floats("labels", "cuts"),
)
_POOLS = list_of(tuple_of(floats("rows", "features", gaps=True, may_be_sparse=True), floats("rows")))
_COMMITTEE = record(
    {
        **_INPUT,
        **_ACCEPTS,
        "calibration_": _OF_ROWS,
        "experts_": list_of(instance({"InstanceRanker": _INSTANCE_RANKER}, "features"), "experts"),
        "levels_": list_of(floats(), "experts"),
        "numbers_": list_of(count(), "experts"),
        "accuracies_": list_of(figure, "experts"),
        "n_chunks_": count(),
        "waiting_": _POOLS,
        "recent_": _POOLS,
    }
)

# Gaussian processes


def _is_kernel(value: Any, scope: Scope) -> bool:
    from sklearn.gaussian_process.kernels import Kernel

    return isinstance(value, Kernel)


def _process(**own: Check) -> Check:
    def per_feature(above: float) -> Check:
        """Features that are not standardised share one value."""
        return when(lambda values, _: np.size(values) == 1, floats(1, above=above), floats("features", above=above))

    def scores(n: Scope) -> int:
        return n.labels * n.support

    return record(
        {
            **_INPUT,
            **_ACCEPTS,
            "noise": _POSITIVE,
            "kernel_": rule("a kernel", _is_kernel),
            "mean_": per_feature(-math.inf),
            "scale_": all_of(per_feature(0), array(lambda n: len(n.mean_))),
            "support_vectors_": floats("support", "features"),
            "cholesky_": floats("support", "support"),
            "mode_": floats("labels", "support"),
            "covariance_": floats(scores, scores),
            "log_evidence_": figure,
            **own,
        }
    )


_GP_OBJECT_RANKER = all_of(
    _process(),
    record(
        {
            "mode_": array(1, "support"),
            "items_": array("items"),
            "compared_": indices("pairs", 2, below="items"),
            "own_terms_": or_none(floats("items")),
            "own_variances_": or_none(floats("items", above=0)),
            "feature_share_": floats(),
        }
    ),
)

# Relations

_RELATION = when(
    lambda value, _: isinstance(value, float),
    floats(),
    rule("a classifier", lambda value, _: hasattr(value, "predict")),
)
_PAIRWISE_LABELS = record(
    {**_INPUT, "n_labels_": count("labels"), "estimators_": list_of(_RELATION, lambda n: math.comb(n.labels, 2))}
)
_NEIGHBORS = record(
    {**_INPUT, "rows_": floats("rows", "features", may_be_sparse=True), "ranks_": floats("rows", "labels", gaps=True)}
)

# Consensus and recommendation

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
_BRADLEY_TERRY = record(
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
_DYNAMIC_RATINGS = record(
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
_PLACKETT_LUCE = when(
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
_MALLOWS = record({"center_": _RANKS, "concentration_": floats(), "log_likelihood_": figure})
_RECOMMENDER = record(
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
        "mean_weight_": _POSITIVE,
        "rating_scale_": floats(2),
        "grades_": floats("grades"),
        "thresholds_": floats(lambda n: max(n.grades - 1, 0)),
    }
)

# Models with standard errors

_EFFECTS: dict[str, Check] = {
    **_INPUT,
    "terms_": list_of(text, "terms"),
    **dict.fromkeys(("log_likelihood_", "aic_", "bic_"), figure),
}
_TASTES = record(
    {
        "of_people": floats("draws", "people", "terms"),
        "means": floats("draws", "terms"),
        "roots": floats("draws", "terms", "terms"),
        "signs": all_of(array("terms"), rule("signs", lambda signs, _: np.isin(signs, (-1, 0, 1)).all())),
        "scales": floats("terms", above=0),
        "r_hat": figure,
        "n_rounds": count(),
    }
)
_CHOICE_MODEL = record(
    {
        **_EFFECTS,
        "options_": array("options"),
        "term_sources_": all_of(
            array("terms", 2),
            rule(
                "a feature and an option for each term",
                lambda rows, n: rows.dtype.kind == "i" and ((rows >= -1) & (rows < [n.features, n.options])).all(),
            ),
        ),
        "segment_shares_": floats("segments", above=0),
        "coef_": floats("segments?", "terms"),
        "standard_errors_": floats("segments?", "terms"),
        "clustered_errors_": or_none(floats("segments?", "terms")),
        "covariance_": floats(lambda n: n.segments * n.terms, lambda n: n.segments * n.terms),
        "degrees_of_freedom_": or_none(floats(lambda n: n.segments * n.terms, above=0)),
        "people_": array("people"),
        "membership_": floats("people", "segments"),
        "null_log_likelihood_": figure,
        "tastes_": or_none(instance({"Tastes": _TASTES}, "people", "terms")),
        "p_of_shared_tastes_": or_none(figure),
        **dict.fromkeys(("person_weights_", "person_fit_", "chance_of_random_"), optional(floats("people"))),
    }
)
_ORDERED_LOGIT = record(
    {
        **_EFFECTS,
        "columns_": indices("terms", below="features"),
        "coef_": floats("terms"),
        "standard_errors_": floats("terms"),
        "thresholds_": floats("cuts"),
        "covariance_": floats(lambda n: n.terms + n.cuts, lambda n: n.terms + n.cuts),
        "degrees_of_freedom_": or_none(floats(lambda n: n.terms + n.cuts, above=0)),
        "order_": array(lambda n: n.cuts + 1),
        "classes_": array(lambda n: n.cuts + 1),
    }
)

# Feature preparation

_TEXT_VECTORIZER = record({"preparation_": among(1), "terms_": list_of(text, "terms"), "idf_": floats("terms")})
_TEXT_EMBEDDER = record(
    {
        "model": text,
        "max_tokens": or_none(count(least=8)),
        "runtime_": among("onnx", "sentence-transformers"),
        "revision_": or_none(text),
        "checksum_": text,
        "n_dimensions_": count(least=1),
    }
)
_RERANKER = record({"model": text, "revision_": or_none(text), "checksum_": text})
_WORD_MATCHER = record(
    {
        "preparation_": among(1),
        "n_texts_": count("n_texts"),
        "terms_": list_of(text, "terms"),
        "frequencies_": indices("terms", below=lambda n: n.n_texts + 1),
        "mean_length_": _POSITIVE,
    }
)


def _measures(n: Scope) -> int:
    return len(n.texts) + len(n.matches) * (2 + (n.embedder_ is not None) + (n.reranker_ is not None))


_TEXT_FEATURES = record(
    {
        "texts": list_of(text),
        "matches": list_of(list_of(text, 2), "n_matches"),
        "matchers_": list_of(instance({"WordMatcher": _WORD_MATCHER}), "n_matches"),
        "embedder_": or_none(instance({"TextEmbedder": _TEXT_EMBEDDER})),
        "reranker_": or_none(instance({"Reranker": _RERANKER})),
        "means_": floats(_measures),
        "scales_": floats(_measures, above=0),
    }
)


def _numbers(n: Scope) -> int:
    return len(n.kinds_ if n.indices_ is None else n.indices_)


_USUAL_VALUES = record(
    dict.fromkeys(("lowest", "highest"), array("columns"))
    | dict.fromkeys(("typical_size", "missing_share"), floats("columns"))
)
_TABLE_ENCODER = record(
    {
        "preparation_": among(1),
        "kinds_": dict_of(among("numbers", "dates")),
        "levels_": dict_of(list_of(text)),
        "vectorizers_": dict_of(instance({"TextVectorizer": _TEXT_VECTORIZER})),
        "text_features_": or_none(instance({"TextFeatures": _TEXT_FEATURES})),
        "usual_values_": or_none(instance({"UsualValues": _USUAL_VALUES})),
        "na_": list_of(text),
        "item_ids_": optional(list_of(text, "items")),
        "item_digests_": optional(list_of(text, "items")),
        "index_base_": among(0, 1),
        "indices_": or_none(indices("indices")),
        "is_sparse_": flag,
        "means_": floats(_numbers),
        "scales_": floats(_numbers, above=0),
        "gap_columns_": indices("gaps", below=_numbers),
    }
)

# Models of raw tables. Problems and other options check themselves as they are built.

_RIVAL = record({"name": text, "score": figure, "lead": figure, "p_value": or_none(figure)})
_VERDICT = record(
    {
        "metric": text,
        "score": figure,
        "bounds": or_none(list_of(figure, 2)),
        "rivals": list_of(instance({"Rival": _RIVAL})),
        "tested_on": text,
    }
)
_SINGLE_COLUMN = record({"name": text, "features": indices("features"), "estimator": anything})
_TRAINING = record(
    {
        "n_rows": optional(or_none(count())),
        "files": optional(dict_of(text)),
        "row_fingerprints": optional(or_none(array("rows"))),
        "correlated": optional(list_of(tuple_of(count(), count(), figure))),
        "importances": optional(or_none(list_of(tuple_of(count(), figure)))),
        "single_column": optional(or_none(instance({"SingleColumn": _SINGLE_COLUMN}))),
        "notes": optional(list_of(text)),
        "read_as": optional(list_of(text)),
    }
)
_PROBLEM = rule("a problem", lambda value, _: isinstance(value, tables.Problem))
_TABLE_MODEL = record(
    {
        "problem": _PROBLEM,
        "problem_": _PROBLEM,
        "reading_": instance({"Reading": anything}),
        "encoder_": or_none(rule("a transformer", lambda one, _: isinstance(one, BaseEstimator))),
        "estimator_": rule(
            "an estimator that suits the task", lambda one, n: type(one).__name__ in n.problem_.estimators
        ),
        "held_out_": or_none(instance({"Verdict": _VERDICT})),
        "training_": instance({"Training": _TRAINING}),
    }
)


class Storable(NamedTuple):
    module: str
    schema: Check


# Files name a class by its key here, so a class may move without breaking them.
CLASSES = {
    "BradleyTerry": Storable("preflearn", _BRADLEY_TERRY),
    "ChoiceModel": Storable("preflearn", _CHOICE_MODEL),
    "Committee": Storable("preflearn", _COMMITTEE),
    "DynamicRatings": Storable("preflearn", _DYNAMIC_RATINGS),
    "GPClassifier": Storable("preflearn", _process(classes_=array("labels"))),
    "GPLabelRanker": Storable("preflearn", _process()),
    "GPObjectRanker": Storable("preflearn", _GP_OBJECT_RANKER),
    "InstanceRanker": Storable("preflearn", _INSTANCE_RANKER),
    "LabelRanker": Storable("preflearn", _machine()),
    "LayeredClassifier": Storable("preflearn", _LAYERED),
    "Mallows": Storable("preflearn", _MALLOWS),
    "MultiLabelClassifier": Storable("preflearn", _MULTILABEL),
    "NeighborsLabelRanker": Storable("preflearn", _NEIGHBORS),
    "ObjectRanker": Storable("preflearn", _OBJECT_RANKER),
    "OrderedLogit": Storable("preflearn", _ORDERED_LOGIT),
    "OrdinalRegressor": Storable("preflearn", _ORDINAL),
    "PairwiseLabelRanker": Storable("preflearn", _PAIRWISE_LABELS),
    "PairwiseObjectRanker": Storable("preflearn", record({**_INPUT, "estimator_": _RELATION})),
    "PlackettLuce": Storable("preflearn", _PLACKETT_LUCE),
    "PreferenceClassifier": Storable("preflearn", _CLASSIFIER),
    "PreferenceMachine": Storable("preflearn", _machine()),
    "PreferenceRegressor": Storable("preflearn", _REGRESSOR),
    "Recommender": Storable("preflearn", _RECOMMENDER),
    "TableModel": Storable("preflearn.tables", _TABLE_MODEL),
    **dict.fromkeys(("Features", "Hyperparameters", "Reading"), Storable("preflearn.tables", anything)),
    "Rival": Storable("preflearn.tables", _RIVAL),
    "SingleColumn": Storable("preflearn.tables", _SINGLE_COLUMN),
    "Training": Storable("preflearn.tables", _TRAINING),
    "Verdict": Storable("preflearn.tables", _VERDICT),
    "TableEncoder": Storable("preflearn.preprocessing", _TABLE_ENCODER),
    "TextEmbedder": Storable("preflearn.preprocessing", _TEXT_EMBEDDER),
    "Reranker": Storable("preflearn.preprocessing", _RERANKER),
    "TextFeatures": Storable("preflearn.preprocessing", _TEXT_FEATURES),
    "WordMatcher": Storable("preflearn.preprocessing", _WORD_MATCHER),
    "UsualValues": Storable("preflearn.preprocessing", _USUAL_VALUES),
    "TextVectorizer": Storable("preflearn.preprocessing", _TEXT_VECTORIZER),
    **{name: Storable("preflearn.scorers", schema) for name, schema in _SCORERS.items()},
    **dict.fromkeys(
        ("Average", "Kernelized", "Linear", "OnColumns", "OneHot", "Trees"), Storable("preflearn.scorers", anything)
    ),
    **{name: Storable("preflearn.tasks", schema) for name, schema in _CHANCES.items()},
    "Acceptance": Storable("preflearn.metrics", _ACCEPTANCE),
    "Examination": Storable("preflearn", _EXAMINATION),
    "Forest": Storable("preflearn.scorers", _FOREST),
    "Kernel": Storable("preflearn.scorers", _KERNEL),
    "OneHotEncoding": Storable("preflearn.scorers", _ONE_HOT_ENCODING),
    "OnlineState": Storable("preflearn.solvers", _ONLINE_STATE),
    "Tastes": Storable("preflearn.choice", _TASTES),
    "Threshold": Storable("preflearn", anything),
    "Exponential": Storable("preflearn.losses", anything),
    "Hinge": Storable("preflearn.losses", record({"beta": _POSITIVE})),
    "Logistic": Storable("preflearn.losses", anything),
    "Perceptron": Storable("preflearn.losses", anything),
    "Sigmoid": Storable("preflearn.losses", record({"slope": _POSITIVE, "center": floats()})),
    "Softmax": Storable("preflearn.losses", anything),
    "SquaredHinge": Storable("preflearn.losses", record({"beta": _POSITIVE})),
}

JOB = or_none(record({"task": text, "settings": dict_of(anything)}))


def storable(name: str) -> Storable | None:
    """Besides the `CLASSES`, a file may hold any problem that `preflearn.tables` exports."""
    if name in CLASSES or name not in dir(tables):
        return CLASSES.get(name)
    found = getattr(tables, name)
    is_problem = isinstance(found, type) and issubclass(found, tables.Problem)
    return Storable("preflearn.tables", anything) if is_problem else None


def class_named(name: str) -> Any:
    if (found := storable(name)) is None:
        raise ValueError(f"it holds a {name}, which this version does not know")
    return getattr(importlib.import_module(found.module), name)


def check(name: str, schema: Check, value: Any) -> None:
    try:
        schema(value, Scope())
    except SchemaError as error:
        raise error.inside(name) from None


def check_steps(steps: Sequence[tuple[str, Any]]) -> None:
    """An encoder's categories have no size of their own to agree with, except the next step's input."""
    for (_, encoder), (name, step) in itertools.pairwise(steps):
        if type(encoder).__name__ == "TableEncoder" and hasattr(encoder, "kinds_") and hasattr(step, "n_features_in_"):
            width = len(encoder.get_feature_names_out())
            if width != step.n_features_in_:
                raise SchemaError(
                    f"the step {name!r} takes {step.n_features_in_} features, but its encoder gives {width}"
                )
