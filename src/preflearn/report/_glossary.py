"""What each metric means, for a reader who has never met it."""

from collections.abc import Iterable

from preflearn.metrics import is_less_better

_MEANINGS = {
    "pairwise_accuracy": "Of two rows of a group with different grades, how often the better is ranked higher.",
    "top_k_overlap": "The hit rate: given as many places as were filled, the share that go to those who got them.",
    "ndcg": "How good the top of the list is, where the best possible order is 1. Higher places count more.",
    "average_precision": "How early all the right answers come. It is 1 if they all come first.",
    "reciprocal_rank": "1 over the place of the first right answer.",
    "precision": "The share of the top that is relevant.",
    "recall": "The share of the relevant rows that is in the top.",
    "accuracy": "The share of the answers that are right.",
    "primary_accuracy": "The share of the rows whose primary category is right.",
    "layered_f1": "The mean of the three F1 scores of pairs of layers. 1 is perfect.",
    "micro_f1": "The balance of labels found and labels wrongly given, over all labels. 1 is perfect.",
    "macro_f1": "The balance of labels found and labels wrongly given, where rare labels count as much as common ones.",
    "position_error": "How many labels are ranked above the right one.",
    "misordered_labels": "How many labels come after one that they should precede.",
    "ranking_loss": "The share of pairs of a right and a wrong label that are in the wrong order.",
    "coverage": "How far down the list one must go to have all the right labels.",
    "kendall_tau": "How well the order agrees with the true one, from −1 to 1, by pairs.",
    "spearman_rho": "How well the order agrees with the true one, from −1 to 1, by ranks.",
    "mean_absolute_error": "How far off an answer is on average.",
    "macro_mean_absolute_error": "How far off an answer is, where every grade counts the same.",
    "root_mean_squared_error": "How far off an answer is, where large errors count more.",
    "r2": "The share of the variance that the model accounts for.",
    "c_index": "Of two rows with different grades, how often the higher has the higher score.",
    "log_loss": "How surprised the model is by what happened.",
    "ranked_probability_score": "How far the chances of a win, a draw and a loss are from the result.",
}
_MEANINGS["hit_rate"] = _MEANINGS["top_k_overlap"]


def meanings_of(names: Iterable[str]) -> dict[str, str]:
    """Metrics that differ only in their cut-off or their layers share an entry."""
    alike: dict[str, list[str]] = {}
    for name in names:
        if (meaning := _meaning_of(name)) is not None:
            alike.setdefault(meaning, []).append(name)
    return {", ".join(own): meaning for meaning, own in alike.items()}


def spoken(metric: str) -> str:
    return "hit rate" if metric == "top_k_overlap" else metric.replace("_", " ")


def _meaning_of(metric: str) -> str | None:
    if metric.startswith("f1_"):
        return "How well two layers are told apart. 1 is perfect."
    meaning = _MEANINGS.get(metric.partition("@")[0])
    return f"{meaning} Less is better." if meaning and is_less_better(metric) else meaning
