"""Formats 1 and 2 kept a command's model as a Pipeline, with its task and one flat table of settings beside it."""

from typing import Any

from preflearn import metrics
from preflearn._utils.imported import pipeline_class
from preflearn.persistence._stored import Stored

_LISTS = (
    "target group id weight group_weight time position single_group equal_groups costs negative click_rule "
    "position_bias committee chunk_size experts rule selection"
)
_ROWS = "target id time weight coding"
_EFFECTS = "target weight count reference alpha"
_PROBLEMS = {
    "rank": ("Rank", _LISTS),
    "select": ("Select", _LISTS),
    "pairs": ("Pairs", "first second target scores id group weight"),
    "label-rank": ("LabelRank", _ROWS),
    "classify": ("Classify", _ROWS),
    "multilabel": ("MultiLabel", _ROWS),
    "ordinal": ("Ordinal", f"{_ROWS} order arcs"),
    "regress": ("Regress", f"{_ROWS} epsilon"),
    "layered": ("Layered", f"{_ROWS} secondary scheme arcs"),
    "recommend": ("Recommend", "user item target time weight feedback factors ridge half_life"),
    "choice": ("Choice", f"{_EFFECTS} group option person available price segments answers by_option no_constants"),
    "ordered-logit": ("OddsRatios", f"{_EFFECTS} order id"),
    "leaderboard": ("Games", "first second winner scores time home by weight covariate"),
}
_FEATURES = "text category ignore columns no_scale words match embed embedding_model"
_HYPERPARAMETERS = (
    "C kernel gamma degree components solver tol max_iter trees increasing decreasing "
    "ard inducing loss mapping jobs seed"
)
_NEW_NAMES = {
    "n_experts": "experts",
    "n_factors": "factors",
    "n_trees": "trees",
    "n_components": "components",
    "n_inducing": "inducing",
    "n_jobs": "jobs",
    "random_state": "seed",
    "covariates": "covariate",
}
_OF_GAMES = {"target": "winner", "group": "by"}


def table_model(model: Any, job: dict[str, Any]) -> Stored:
    task = job["task"]
    names = _NEW_NAMES | (_OF_GAMES if task == "leaderboard" else {})
    settings = {names.get(name, name): value for name, value in job["settings"].items()}
    encoder: Any = model.steps[0][1] if isinstance(model, pipeline_class()) else None
    estimator = model.steps[-1][1] if isinstance(model, pipeline_class()) else model
    if task in ("choice", "ordered-logit"):
        encoder = encoder._replace(parameters=encoder.parameters | {"for_effects": True})
        settings.pop("no_scale")
    if settings.get("has_text_pairs"):
        settings["match"] = [f"{settings['prompt_column']},text"] if "prompt_column" in settings else []
    if "metric" in settings:
        settings["metric"] = _metric(settings["metric"])
    reading = _options("Reading", "na joined_by", settings)
    given, resolved = _problems(task, settings, encoder, estimator)
    parameters = {
        "problem": given,
        "model": _kind(task, settings),
        "features": _options("Features", _FEATURES, settings),
        "reading": reading,
        "hyperparameters": _options("Hyperparameters", _HYPERPARAMETERS, settings),
        **_picked("metric cv time_limit", settings),
    }
    fitted = {
        "problem_": resolved,
        "reading_": reading,
        "encoder_": encoder,
        "estimator_": estimator,
        "held_out_": _verdict(settings["estimate"]) if "estimate" in settings else None,
        "training_": _options("Training", "n_rows files correlated importances", settings),
    }
    return Stored("TableModel", parameters, fitted)


def _problems(task: str, settings: dict[str, Any], encoder: Any, estimator: Stored) -> tuple[Stored, Stored]:
    """Return the problem as a user would give it, and with what training learned."""
    name, options = _PROBLEMS[task]
    given = _picked(options, settings)
    learned: dict[str, Any] = {"is_resolved_": True}
    if task in ("label-rank", "multilabel", "layered"):
        learned["labels_"] = settings.get("labels")
    if task == "label-rank":
        learned["has_orderings_"] = settings.get("has_orderings")
    if task in ("ordinal", "ordered-logit"):
        learned["order"] = estimator.parameters["order"]
    if task == "ordered-logit":
        (given["target"],) = given["target"]
    if task == "choice":
        learned["blanks_"] = settings.get("blanks")
        if settings.get("is_wide"):
            learned |= {"wide_options_": settings["labels"], "option": given.pop("option")}
    if task == "pairs":
        learned["texts_"] = tuple(encoder.fitted["vectorizers_"])
    if settings.get("has_text_pairs"):
        return Stored(name, given, {}), Stored(
            "TextPairs", given | learned | {"prompt_": settings.get("prompt_column")}, {}
        )
    return Stored(name, given, {}), Stored(name, given | learned, {})


def _kind(task: str, settings: dict[str, Any]) -> str:
    """Without a named kind, these formats trained a linear model, or a recommender's factors."""
    if task in ("choice", "ordered-logit", "leaderboard") or settings.get("model", "margin") != "margin":
        return settings.get("model", "auto")
    if task == "recommend":
        return "factors"
    return "linear" if settings.get("kernel", "linear") == "linear" else "kernel"


def _verdict(estimate: dict[str, Any]) -> Stored:
    """Errors were negated, baselines were not tested, and a search was not allowed for."""
    metric = _metric(estimate["metric"])
    sign = metrics.named_metric(metric).sign
    rivals = [
        Stored("Rival", {"name": name, "score": sign * score, "lead": estimate["score"] - score, "p_value": None}, {})
        for name, score in estimate["baselines"].items()
    ]
    caveat = ", which also chose its settings and so flatter it" if estimate["chose_the_model"] else ""
    fields = {
        "metric": metric,
        "score": sign * estimate["score"],
        "bounds": estimate["bounds"] and sorted(sign * bound for bound in estimate["bounds"]),
        "rivals": rivals,
        "tested_on": estimate["tested_on"] + caveat,
    }
    return Stored("Verdict", fields, {})


def _metric(name: str) -> str:
    return metrics.full_name(name).replace("top_k_overlap", "hit_rate")


def _options(name: str, fields: str, settings: dict[str, Any]) -> Stored:
    return Stored(name, _picked(fields, settings), {})


def _picked(names: str, settings: dict[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in names.split() if name in settings}
