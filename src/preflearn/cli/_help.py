"""How `--help` groups each command's flags, and which tasks it says take them."""

_READING = "--separator --decimal --encoding --sheet --na --header-rows --joined-by --dates --labels --index-base"
_FEATURES = "--category --ignore --columns"
_COMMITTEES = "--committee --chunk-size --experts --rule --selection"
_MEASURING = {
    "Metrics of lists (for rank, select and --trec)": "--k --empty --gain --relevant",
    "TREC runs": "--trec --missing",
    "Columns, if not as in training": "--target --secondary --group --id --first --second --scores --negative",
}
_SECTIONS = {
    "train": {
        "The kind of model": "--model --metric --time-limit",
        "Columns": f"--target --group --id --weight --time {_FEATURES} --no-scale",
        "Text": "--text --words --match --embed --embedding-model",
        "Held-out rows": "--cv --valid",
        "Lists": "--single-group --equal-groups --group-weight --costs --negative",
        "Clicks": "--position --click-rule --position-bias",
        "Changing criteria": _COMMITTEES,
        "Comparisons": "--first --second --scores",
        "Grades, numbers and labels": "--order --arcs --secondary --scheme --epsilon --coding",
        "Recommendations": "--user --item --feedback --factors --ridge --half-life",
        "Choices": "--option --person --available --answers --by-option --no-constants --segments --price",
        "Coefficients": "--reference --alpha --count",
        "The objective": "--loss --mapping",
        "Trees": "--trees --increasing --decreasing",
        "Linear and kernel models": "--C --kernel --gamma --degree --components --solver --tol --max-iter",
        "Gaussian processes": "--ard --inducing",
        "Clusters": "--workers --worker-memory --scheduler",
    },
    "predict": {
        "Chances (not for regress, recommend, choice, ordered-logit, leaderboard)": "--probabilities --places --accept",
        "Columns, if not as in training": "--group --id",
    },
    "evaluate": _MEASURING,
    "compare": _MEASURING,
    "inspect": {"Comparing two rows": "--why --in --group --id"},
    "backtest": {
        "Columns": f"--target --group --id --time --negative {_FEATURES}",
        "The model": "--C --kernel --gamma",
        "Changing criteria": _COMMITTEES,
    },
    "leaderboard": {
        "Columns": "--first --second --winner --scores --weight",
        "The model": "--home --covariate --judge --by --ties --alpha",
        "Intervals": "--cluster --interval --level",
        "Over time": "--time --at --inactive",
        "Keeping the model": "--save --update",
    },
    "aggregate": {"Columns": "--layout --weight --person --ignore --columns"},
    "ask": {"In a browser": "--serve --image --host --port", "Columns": f"--id --text {_FEATURES}"},
}

# The jobs know this too, but importing them would make --help slow. A test holds the two together.
_TRAINING_TASKS = {
    "not for ordered-logit": "--seed",
    "not for recommend": "--columns",
    "not for recommend or choice": "--id",
    "not for choice or ordered-logit": "--model --metric --time-limit --text --embed --embedding-model --loss",
    "not for pairs, choice or ordered-logit": "--time",
    "not for recommend, choice or ordered-logit": (
        "--no-scale --words --match --cv --valid --mapping --trees --increasing --decreasing "
        "--C --kernel --gamma --degree --components --solver --tol --max-iter --jobs "
        "--workers --worker-memory --scheduler"
    ),
    "for rank and select": (
        "--single-group --equal-groups --group-weight --costs --negative --position --click-rule --position-bias "
        + _COMMITTEES
    ),
    "for rank, select, pairs and choice": "--group",
    "for pairs": "--first --second --scores",
    "for pairs and recommend": "--items",
    "for pairs, label-rank and classify": "--ard --inducing",
    "for label-rank, classify, multilabel and layered": "--joined-by",
    "for label-rank, classify, multilabel, layered, ordinal and regress": "--coding",
    "for ordinal and ordered-logit": "--order",
    "for ordinal and layered": "--arcs",
    "for layered": "--secondary --scheme",
    "for regress": "--epsilon",
    "for recommend": "--user --item --feedback --factors --ridge --half-life",
    "for choice": "--option --person --available --answers --by-option --no-constants --segments --price",
    "for choice and ordered-logit": "--reference --alpha --count",
}


def sections_of(command: str, flags: list[str]) -> dict[str, list[str]]:
    """Sort a command's flags under titles. Those that no topic names come first."""
    topics = _SECTIONS.get(command, {}) | {"Reading files": _READING}
    sections = {title: [flag for flag in names.split() if flag in flags] for title, names in topics.items()}
    others = [flag for flag in flags if not any(flag in section for section in sections.values())]
    return {title: section for title, section in ({"Options": others} | sections).items() if section}


def tasks_of(command: str, flag: str) -> str | None:
    """Say which tasks of `train` take a flag, unless all do."""
    if command != "train":
        return None
    return next((tasks for tasks, flags in _TRAINING_TASKS.items() if flag in flags.split()), None)
