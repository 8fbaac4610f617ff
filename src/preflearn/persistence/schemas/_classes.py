"""The classes that a model file may hold.

To add one, write its schema and list it in `CLASSES`. An estimator is stored by its parameters and its attributes
that end in `_`; a dataclass by its fields. A change to what is stored needs a step in `_migrations.py`.
"""

import importlib
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from preflearn import tables
from preflearn.persistence._checks import (
    Check,
    SchemaError,
    Scope,
    anything,
    array,
    dict_of,
    floats,
    or_none,
    record,
    text,
)
from preflearn.persistence.schemas._of_calibration import ACCEPTANCE, CHANCES, INPUT, POSITIVE
from preflearn.persistence.schemas._of_effects import CHOICE_MODEL, ORDERED_LOGIT, TASTES
from preflearn.persistence.schemas._of_machines import (
    CLASSIFIER,
    COMMITTEE,
    EXAMINATION,
    FOREST,
    GP_OBJECT_RANKER,
    INSTANCE_RANKER,
    KERNEL,
    LAYERED,
    MULTILABEL,
    NEIGHBORS,
    OBJECT_RANKER,
    ONE_HOT_ENCODING,
    ONLINE_STATE,
    ORDINAL,
    PAIRWISE_LABELS,
    REGRESSOR,
    RELATION,
    SCORERS,
    machine,
    process,
)
from preflearn.persistence.schemas._of_ratings import (
    BRADLEY_TERRY,
    DYNAMIC_RATINGS,
    MALLOWS,
    PLACKETT_LUCE,
    RECOMMENDER,
)
from preflearn.persistence.schemas._of_tables import (
    RERANKER,
    RIVAL,
    SINGLE_COLUMN,
    TABLE_ENCODER,
    TABLE_MODEL,
    TEXT_EMBEDDER,
    TEXT_FEATURES,
    TEXT_VECTORIZER,
    TRAINING,
    USUAL_VALUES,
    VERDICT,
    WORD_MATCHER,
)


class Storable(NamedTuple):
    module: str
    schema: Check


# Files name a class by its key here, so a class may move without breaking them.
CLASSES = {
    "BradleyTerry": Storable("preflearn", BRADLEY_TERRY),
    "ChoiceModel": Storable("preflearn", CHOICE_MODEL),
    "Committee": Storable("preflearn", COMMITTEE),
    "DynamicRatings": Storable("preflearn", DYNAMIC_RATINGS),
    "GPClassifier": Storable("preflearn", process(classes_=array("labels"))),
    "GPLabelRanker": Storable("preflearn", process()),
    "GPObjectRanker": Storable("preflearn", GP_OBJECT_RANKER),
    "InstanceRanker": Storable("preflearn", INSTANCE_RANKER),
    "LabelRanker": Storable("preflearn", machine()),
    "LayeredClassifier": Storable("preflearn", LAYERED),
    "Mallows": Storable("preflearn", MALLOWS),
    "MultiLabelClassifier": Storable("preflearn", MULTILABEL),
    "NeighborsLabelRanker": Storable("preflearn", NEIGHBORS),
    "ObjectRanker": Storable("preflearn", OBJECT_RANKER),
    "OrderedLogit": Storable("preflearn", ORDERED_LOGIT),
    "OrdinalRegressor": Storable("preflearn", ORDINAL),
    "PairwiseLabelRanker": Storable("preflearn", PAIRWISE_LABELS),
    "PairwiseObjectRanker": Storable("preflearn", record({**INPUT, "estimator_": RELATION})),
    "PlackettLuce": Storable("preflearn", PLACKETT_LUCE),
    "PreferenceClassifier": Storable("preflearn", CLASSIFIER),
    "PreferenceMachine": Storable("preflearn", machine()),
    "PreferenceRegressor": Storable("preflearn", REGRESSOR),
    "Recommender": Storable("preflearn", RECOMMENDER),
    "TableModel": Storable("preflearn.tables", TABLE_MODEL),
    **dict.fromkeys(("Features", "Hyperparameters", "Reading"), Storable("preflearn.tables", anything)),
    "Rival": Storable("preflearn.tables", RIVAL),
    "SingleColumn": Storable("preflearn.tables", SINGLE_COLUMN),
    "Training": Storable("preflearn.tables", TRAINING),
    "Verdict": Storable("preflearn.tables", VERDICT),
    "TableEncoder": Storable("preflearn.preprocessing", TABLE_ENCODER),
    "TextEmbedder": Storable("preflearn.preprocessing", TEXT_EMBEDDER),
    "Reranker": Storable("preflearn.preprocessing", RERANKER),
    "TextFeatures": Storable("preflearn.preprocessing", TEXT_FEATURES),
    "WordMatcher": Storable("preflearn.preprocessing", WORD_MATCHER),
    "UsualValues": Storable("preflearn.preprocessing", USUAL_VALUES),
    "TextVectorizer": Storable("preflearn.preprocessing", TEXT_VECTORIZER),
    **{name: Storable("preflearn.scorers", schema) for name, schema in SCORERS.items()},
    **dict.fromkeys(
        ("Average", "Kernelized", "Linear", "OnColumns", "OneHot", "Trees"), Storable("preflearn.scorers", anything)
    ),
    **{name: Storable("preflearn.tasks", schema) for name, schema in CHANCES.items()},
    "Acceptance": Storable("preflearn.metrics", ACCEPTANCE),
    "Examination": Storable("preflearn", EXAMINATION),
    "Forest": Storable("preflearn.scorers", FOREST),
    "Kernel": Storable("preflearn.scorers", KERNEL),
    "OneHotEncoding": Storable("preflearn.scorers", ONE_HOT_ENCODING),
    "OnlineState": Storable("preflearn.solvers", ONLINE_STATE),
    "Tastes": Storable("preflearn.choice", TASTES),
    "Threshold": Storable("preflearn", anything),
    "Exponential": Storable("preflearn.losses", anything),
    "Hinge": Storable("preflearn.losses", record({"beta": POSITIVE})),
    "Logistic": Storable("preflearn.losses", anything),
    "Perceptron": Storable("preflearn.losses", anything),
    "Sigmoid": Storable("preflearn.losses", record({"slope": POSITIVE, "center": floats()})),
    "Softmax": Storable("preflearn.losses", anything),
    "SquaredHinge": Storable("preflearn.losses", record({"beta": POSITIVE})),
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
