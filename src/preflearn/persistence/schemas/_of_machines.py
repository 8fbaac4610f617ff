"""What margin machines, Gaussian processes and models of relations consist of."""

import math
from typing import Any

import numpy as np

from preflearn.persistence._checks import (
    Check,
    Scope,
    all_of,
    among,
    array,
    count,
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
    tuple_of,
    when,
)
from preflearn.persistence.schemas._of_calibration import ACCEPTS, INPUT, OF_LABELS, OF_ROWS, POSITIVE, chances

# Margin machines

ONLINE_STATE = record(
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
    "online": or_none(instance({"OnlineState": ONLINE_STATE})),
}
KERNEL = record({"gamma": POSITIVE, "degree": count(), "coef0": floats()})
SCORERS = {
    "FittedLinear": record(_WEIGHTS | {"coef": floats("labels?", "features")}),
    "FittedKernel": record(
        {
            **_WEIGHTS,
            "kernel": instance({"Kernel": KERNEL}),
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
FOREST = record(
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
SCORERS["FittedTrees"] = record(
    _OFFSETS | {"forest": instance({"Forest": FOREST}, "features", "labels"), "levels": _LEVELS}
)


def _takes_its_columns(member: Any, n: Scope) -> None:
    _check_member(member, Scope(features=len(n.columns), labels=n.labels))


def _takes_its_encoding(member: Any, n: Scope) -> None:
    _check_member(member, Scope(features=len(n.encoding.sources), labels=n.labels))


def _check_member(member: Any, inner: Scope) -> None:
    instance({name: SCORERS[name] for name in ("FittedLinear", "FittedKernel", "FittedTrees")}, *vars(inner))(
        member, inner
    )


SCORERS["FittedOnColumns"] = record(
    _OFFSETS | {"columns": indices("n_columns", below=_size("features")), "member": _takes_its_columns}
)
ONE_HOT_ENCODING = record(
    {
        "means": floats("features"),
        "scales": floats("features", above=0),
        "flagged": indices("n_flagged", below="features"),
        "levels": _LEVELS,
    }
)
SCORERS["FittedOneHot"] = record(
    _OFFSETS | {"encoding": instance({"OneHotEncoding": ONE_HOT_ENCODING}, "features"), "member": _takes_its_encoding}
)
SCORERS["FittedAverage"] = record(
    _OFFSETS
    | {"members": list_of(instance(dict(SCORERS), "features", "labels"), "n_members"), "weights": floats("n_members")}
)
_MACHINE: dict[str, Check] = {
    **INPUT,
    **ACCEPTS,
    "calibration_": OF_LABELS,
    "scorer_": instance(SCORERS, "features", "labels", "cuts"),
    "objective_": or_none(figure),
    "duality_gap_": or_none(figure),
    "n_iter_": count(),
}


def machine(*rules: Check, **own: Check) -> Check:
    return all_of(record(_MACHINE | own), *rules)


_TARGET_SHAPE = all_of(
    list_of(count("labels")),
    rule("the shape of one row of y", lambda shape, n: len(shape) == 1 or (not shape and n.labels == 1)),
)
_ONE_SCORE = rule("a model of one score", lambda _, n: n.labels == 1)
EXAMINATION = record(
    {
        "log_chances": floats(17),
        "covariance": floats(17, 17),
        "last_position": count(least=1),
        "evidence": among("moves", "features", "given"),
    }
)
INSTANCE_RANKER = machine(
    _ONE_SCORE, is_grouped_=flag, calibration_=OF_ROWS, examination_=optional(instance({"Examination": EXAMINATION}))
)
OBJECT_RANKER = machine(
    _ONE_SCORE,
    calibration_=chances("SigmoidChances"),
    items_=optional(array("items")),
    own_terms_=optional(floats("items")),
    feature_share_=optional(floats()),
)
CLASSIFIER = machine(classes_=array("labels"), q_=count(least=1))
_TWO_CLASSES = all_of(
    array("classes"),
    # A stream may have shown only one class so far.
    rule("two classes", lambda _, n: n.labels == 1 and (n.classes == 2 or (n.classes == 1 and n.objective_ is None))),
)
MULTILABEL = machine(is_multilabel_=flag, classes_=when(lambda _, n: n.is_multilabel_, array("labels"), _TWO_CLASSES))
REGRESSOR = machine(target_shape_=_TARGET_SHAPE, level_=floats("labels"), epsilon_=floats())
LAYERED = machine(rule("a model with a threshold", lambda _, n: n.cuts), decision_threshold_=floats())
ORDINAL = machine(
    order_=array(lambda n: n.cuts + 1),
    classes_=array(lambda n: n.cuts + 1),
    target_shape_=_TARGET_SHAPE,
    logit_slopes_=floats("labels"),
    logit_thresholds_=floats("labels", "cuts"),
)
_POOLS = list_of(tuple_of(floats("rows", "features", gaps=True, may_be_sparse=True), floats("rows")))
COMMITTEE = record(
    {
        **INPUT,
        **ACCEPTS,
        "calibration_": OF_ROWS,
        "experts_": list_of(instance({"InstanceRanker": INSTANCE_RANKER}, "features"), "experts"),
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


def process(**own: Check) -> Check:
    def per_feature(above: float) -> Check:
        """Features that are not standardised share one value."""
        return when(lambda values, _: np.size(values) == 1, floats(1, above=above), floats("features", above=above))

    def scores(n: Scope) -> int:
        return n.labels * n.support

    return record(
        {
            **INPUT,
            **ACCEPTS,
            "noise": POSITIVE,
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


GP_OBJECT_RANKER = all_of(
    process(),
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

RELATION = when(
    lambda value, _: isinstance(value, float),
    floats(),
    rule("a classifier", lambda value, _: hasattr(value, "predict")),
)
PAIRWISE_LABELS = record(
    {**INPUT, "n_labels_": count("labels"), "estimators_": list_of(RELATION, lambda n: math.comb(n.labels, 2))}
)
NEIGHBORS = record(
    {**INPUT, "rows_": floats("rows", "features", may_be_sparse=True), "ranks_": floats("rows", "labels", gaps=True)}
)
