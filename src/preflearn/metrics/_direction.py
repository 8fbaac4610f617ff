"""Which way a metric points."""

_OF_ERRORS = ("error", "loss", "misordered", "coverage", "mae", "rmse", "ranked_probability")


def is_less_better(metric: str) -> bool:
    return any(word in metric.lower() for word in _OF_ERRORS)
