"""From each format version to the next, on plain data. A released step never changes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from preflearn.persistence._checks import SchemaError
from preflearn.persistence._from_jobs import table_model
from preflearn.persistence._stored import Stored, replace_stored


class Migration(NamedTuple):
    classes: Mapping[str, Callable[[Stored], Stored]]
    """By class name; others stay as they are. A function also gets unfitted estimators, and may return nested
    `Stored` values. Those that it is given have been through this step already."""

    def of_object(self, stored: Stored) -> Stored:
        try:
            return self.classes[stored.name](stored) if stored.name in self.classes else stored
        except KeyError as error:
            raise SchemaError("is missing", f"{stored.name}.{error.args[0]}") from None


def _first_preparation(stored: Stored) -> Stored:
    """Format 1 knew one way to read cells and words."""
    return stored._replace(fitted=stored.fitted | {"preparation_": 1}) if stored.fitted else stored


def _nested_scorer(stored: Stored) -> Stored:
    """Format 1 kept a margin machine's weights and its stream's state among its own attributes."""
    if not stored.fitted:
        return stored
    fitted, parameters = dict(stored.fitted), stored.parameters
    stream = fitted.pop("online_state_", {})
    if not isinstance(stream, dict):
        raise SchemaError("must be a dictionary", f"{stored.name}.online_state_")
    fields = {name: fitted.pop(f"{name}_") for name in ("intercept", "thresholds", "total_cost")}
    fields["coding"] = fitted.pop("coding_", None)
    fields["online"] = Stored("OnlineState", stream["experience"], {}) if "experience" in stream else None
    if stored.name == "PreferenceRegressor":
        fields["intercept"] = fields["intercept"] - np.reshape(fitted["level_"], np.shape(fields["intercept"]))
    if "dual_coef_" not in fitted and "support_" not in fitted:
        scorer = Stored("FittedLinear", fields | {"coef": fitted.pop("coef_")}, {})
    else:
        kernel = {"function": parameters["kernel"], "gamma": fitted.pop("gamma_")}
        fields["kernel"] = Stored("Kernel", kernel | {name: parameters[name] for name in ("degree", "coef0")}, {})
        fields |= {name: fitted.pop(f"{name}_") for name in ("dual_coef", "support", "support_vectors")}
        scorer = Stored("FittedKernel", fields | {"cholesky": stream.get("cholesky")}, {})
    return stored._replace(fitted=fitted | {"scorer_": scorer})


def _factors_alone(stored: Stored) -> Stored:
    """Format 1 had one model, and did not say which feedback it was trained on."""
    if not stored.fitted:
        return stored
    added: dict[str, Any] = {"model_": "factors", "feedback_": None, "item_weights_": None}
    added |= {"half_life_": np.inf, "mean_weight_": 1.0}
    added |= {"rating_scale_": np.zeros(2), "seen_weights_": np.ones(np.size(stored.fitted["seen_items_"]))}
    return stored._replace(fitted=stored.fitted | added)


def _with_defaults(**added: Any) -> Callable[[Stored], Stored]:
    """Return a step that gives a fitted model the attributes that it lacks."""
    return lambda stored: stored._replace(fitted=added | stored.fitted) if stored.fitted else stored


def _no_ceiling(stored: Stored) -> Stored:
    """In format 2 the chance of selection rose all the way to 1."""
    return stored._replace(parameters=stored.parameters | {"ceiling": 1.0})


def _epsilon_as_given(stored: Stored) -> Stored:
    """In format 2 epsilon was always a number."""
    if not stored.fitted:
        return stored
    return stored._replace(fitted=stored.fitted | {"epsilon_": stored.parameters["epsilon"]})


def _fixed_prior(stored: Stored) -> Stored:
    """Format 2 learned no prior for scores, and kept no ids of clusters."""
    if not stored.fitted:
        return stored
    added: dict[str, Any] = {"spread_": None, "spread_error_": 0.0}
    if stored.name == "PlackettLuce":
        added["own_variances_"] = None
    elif isinstance(games := stored.fitted["games_"], dict):
        added |= {"clusters_": None, "games_": games | {"own_variances": None}}
    return stored._replace(fitted=stored.fitted | added)


def _games_as_contests(stored: Stored) -> Stored:
    """Format 2 knew only games between two items, and took those of one time in the order given."""
    if not stored.fitted:
        return stored
    fitted = stored.fitted
    old = fitted["games_"]
    try:
        size = len(old["times"])
        games = {name: old[name] for name in ("times", "margins", "contexts")}
        games |= {"n_sides": np.full(size, 2), "n_members": np.full(2 * size, 1)}
        games["places"] = np.column_stack([2 - old["outcome"], 1 + old["outcome"]]).ravel()
        games["members"] = np.column_stack([old["first"], old["second"]]).ravel()
        games["covariates"] = np.hstack([old["covariates"], 0 * old["covariates"]]).reshape(2 * size, -1)
        added = {"games_": games, "kinds_": [], "item_kinds_": np.zeros(len(fitted["items_"]), dtype=np.int64)}
        added["dynamics_"] = fitted["dynamics_"] | {"place_decay": 0.0}
        added["stages_"] = np.pad(fitted["stages_"], ((0, 0), (0, 1)))
    except (TypeError, ValueError, IndexError):
        raise SchemaError("must hold arrays with a row per game", f"{stored.name}.games_") from None
    return stored._replace(parameters=stored.parameters | {"in_order": True}, fitted=fitted | added)


def _no_own_terms(stored: Stored) -> Stored:
    """Format 2 had no ids, and did not keep which pairs were compared."""
    if not stored.fitted:
        return stored
    added: dict[str, Any] = {"items_": np.zeros(0, dtype=object), "compared_": np.zeros((0, 2), dtype=np.int32)}
    added |= {"own_terms_": None, "own_variances_": None, "feature_share_": 1.0}
    return stored._replace(fitted=stored.fitted | added)


def _named_loss(stored: Stored) -> Stored:
    """In format 2 the default loss was "hinge", which under trees stood for a smooth one."""
    scorer = stored.parameters.get("scorer")
    name = scorer.name if isinstance(scorer, Stored) else scorer
    if stored.parameters.get("loss") == "hinge" and name in ("trees", "Trees", "Average", "OnColumns"):
        return stored._replace(parameters=stored.parameters | {"loss": "auto"})
    return stored


_MARGIN_MACHINES = (
    "InstanceRanker LabelRanker LayeredClassifier MultiLabelClassifier ObjectRanker OrdinalRegressor "
    "PreferenceClassifier PreferenceMachine PreferenceRegressor"
).split()

# By the version that a step starts from.
MIGRATIONS = {
    1: Migration(
        dict.fromkeys(("TableEncoder", "TextVectorizer"), _first_preparation)
        | dict.fromkeys(_MARGIN_MACHINES, _nested_scorer)
        | {"Recommender": _factors_alone}
    ),
    2: Migration(
        dict.fromkeys(_MARGIN_MACHINES, _named_loss)
        | {
            "TableEncoder": _with_defaults(text_features_=None, reading_=Stored("Reading", {}, {}), usual_values_=None),
            "TextEmbedder": _with_defaults(runtime_="onnx"),
            "TextFeatures": _with_defaults(reranker_=None),
            "ChoiceModel": _with_defaults(degrees_of_freedom_=None, tastes_=None, p_of_shared_tastes_=None),
            "SelectionChances": _no_ceiling,
            "PreferenceRegressor": lambda stored: _named_loss(_epsilon_as_given(stored)),
            "OrderedLogit": _with_defaults(degrees_of_freedom_=None),
            "GPObjectRanker": _no_own_terms,
            "BradleyTerry": _fixed_prior,
            "DynamicRatings": _games_as_contests,
            "PlackettLuce": _fixed_prior,
        }
    ),
}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(model: Any, job: dict[str, Any] | None, version: int) -> Any:
    """Bring a decoded model to the present version. Formats 1 and 2 kept a command's `job` beside it."""
    for start, migration in sorted(MIGRATIONS.items()):
        if start >= version:
            model = replace_stored(model, migration.of_object)
    return model if job is None else table_model(model, job)
