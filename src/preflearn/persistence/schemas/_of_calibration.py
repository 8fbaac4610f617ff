"""What most models hold: the size of their input, and their calibration."""

from preflearn.persistence._checks import Check, all_of, array, count, floats, instance, optional, record, rule

INPUT: dict[str, Check] = {
    "n_features_in_": count("features", least=1),
    "feature_names_in_": optional(array("features")),
}
POSITIVE = floats(above=0)

CHANCES = {
    "SelectionChances": record(
        {
            "weights": floats(4),
            "sizes": floats(2, above=0),
            "lowest_grade": floats(),
            "ceiling": all_of(POSITIVE, rule("at most 1", lambda value, scope: value <= 1)),
        }
    ),
    "SigmoidChances": record({"slope": floats(), "intercept": floats()}),
    "SoftmaxChances": record({"slope": POSITIVE, "width": POSITIVE}),
}
ACCEPTANCE = record(
    dict.fromkeys(("cuts", "precisions", "coverages"), floats("points")) | {"counts": floats("points", above=0)}
)
ACCEPTS: dict[str, Check] = {
    "acceptance_": optional(instance({"Acceptance": ACCEPTANCE})),
    "route_cuts_": optional(floats(100)),
}


def chances(*names: str) -> Check:
    return optional(instance({name: CHANCES[name] for name in names}))


OF_ROWS, OF_LABELS = chances("SelectionChances"), chances("SigmoidChances", "SoftmaxChances")
