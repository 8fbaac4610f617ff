"""What the models with standard errors consist of."""

import numpy as np

from preflearn.persistence._checks import (
    Check,
    all_of,
    array,
    count,
    figure,
    floats,
    indices,
    instance,
    list_of,
    optional,
    or_none,
    record,
    rule,
    text,
)
from preflearn.persistence.schemas._of_calibration import INPUT

_EFFECTS: dict[str, Check] = {
    **INPUT,
    "terms_": list_of(text, "terms"),
    **dict.fromkeys(("log_likelihood_", "aic_", "bic_"), figure),
}
TASTES = record(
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
CHOICE_MODEL = record(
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
        "tastes_": or_none(instance({"Tastes": TASTES}, "people", "terms")),
        "p_of_shared_tastes_": or_none(figure),
        **dict.fromkeys(("person_weights_", "person_fit_", "chance_of_random_"), optional(floats("people"))),
    }
)
ORDERED_LOGIT = record(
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
