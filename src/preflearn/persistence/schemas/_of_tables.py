"""What encoders and models of raw tables consist of."""

from sklearn.base import BaseEstimator

from preflearn import tables
from preflearn.persistence._checks import (
    Scope,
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
)
from preflearn.persistence.schemas._of_calibration import POSITIVE

TEXT_VECTORIZER = record({"preparation_": among(1), "terms_": list_of(text, "terms"), "idf_": floats("terms")})
TEXT_EMBEDDER = record(
    {
        "model": text,
        "max_tokens": or_none(count(least=8)),
        "runtime_": among("onnx", "sentence-transformers"),
        "revision_": or_none(text),
        "checksum_": text,
        "n_dimensions_": count(least=1),
    }
)
RERANKER = record({"model": text, "revision_": or_none(text), "checksum_": text})
WORD_MATCHER = record(
    {
        "preparation_": among(1),
        "n_texts_": count("n_texts"),
        "terms_": list_of(text, "terms"),
        "frequencies_": indices("terms", below=lambda n: n.n_texts + 1),
        "mean_length_": POSITIVE,
    }
)


def _measures(n: Scope) -> int:
    return len(n.texts) + len(n.matches) * (2 + (n.embedder_ is not None) + (n.reranker_ is not None))


TEXT_FEATURES = record(
    {
        "texts": list_of(text),
        "matches": list_of(list_of(text, 2), "n_matches"),
        "matchers_": list_of(instance({"WordMatcher": WORD_MATCHER}), "n_matches"),
        "embedder_": or_none(instance({"TextEmbedder": TEXT_EMBEDDER})),
        "reranker_": or_none(instance({"Reranker": RERANKER})),
        "means_": floats(_measures),
        "scales_": floats(_measures, above=0),
    }
)


def _numbers(n: Scope) -> int:
    return len(n.kinds_ if n.indices_ is None else n.indices_)


USUAL_VALUES = record(
    dict.fromkeys(("lowest", "highest"), array("columns"))
    | dict.fromkeys(("typical_size", "missing_share"), floats("columns"))
)
TABLE_ENCODER = record(
    {
        "preparation_": among(1),
        "kinds_": dict_of(among("numbers", "dates")),
        "levels_": dict_of(list_of(text)),
        "vectorizers_": dict_of(instance({"TextVectorizer": TEXT_VECTORIZER})),
        "text_features_": or_none(instance({"TextFeatures": TEXT_FEATURES})),
        "usual_values_": or_none(instance({"UsualValues": USUAL_VALUES})),
        "reading_": instance({"Reading": anything}),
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

RIVAL = record({"name": text, "score": figure, "lead": figure, "p_value": or_none(figure)})
VERDICT = record(
    {
        "metric": text,
        "score": figure,
        "bounds": or_none(list_of(figure, 2)),
        "rivals": list_of(instance({"Rival": RIVAL})),
        "tested_on": text,
    }
)
SINGLE_COLUMN = record({"name": text, "features": indices("features"), "estimator": anything})
TRAINING = record(
    {
        "n_rows": optional(or_none(count())),
        "files": optional(dict_of(text)),
        "row_fingerprints": optional(or_none(array("rows"))),
        "correlated": optional(list_of(tuple_of(count(), count(), figure))),
        "importances": optional(or_none(list_of(tuple_of(count(), figure)))),
        "single_column": optional(or_none(instance({"SingleColumn": SINGLE_COLUMN}))),
        "notes": optional(list_of(text)),
        "read_as": optional(list_of(text)),
    }
)
_PROBLEM = rule("a problem", lambda value, _: isinstance(value, tables.Problem))
TABLE_MODEL = record(
    {
        "problem": _PROBLEM,
        "problem_": _PROBLEM,
        "reading_": instance({"Reading": anything}),
        "encoder_": or_none(rule("a transformer", lambda one, _: isinstance(one, BaseEstimator))),
        "estimator_": rule(
            "an estimator that suits the task", lambda one, n: type(one).__name__ in n.problem_.estimators
        ),
        "held_out_": or_none(instance({"Verdict": VERDICT})),
        "training_": instance({"Training": TRAINING}),
    }
)
