"""The forms that targets take: grades, groups, rankings and tables of labels."""

from preflearn.targets._clicks import ClickCounts, as_positions
from preflearn.targets._gains import dcg, discounts, exponential_gains, ideal_dcg, ndcg_of_retrieved
from preflearn.targets._grades import check_magnitude, check_steps, declared_order, read_grades
from preflearn.targets._groups import Groups, ids_as_series, is_missing_value
from preflearn.targets._label_tables import PRIMARY, SECONDARY, check_label_sets, check_layers, check_partial_label_sets
from preflearn.targets._rankings import check_ranks, orderings_from_ranks, ranks_from_orderings, ranks_from_scores

__all__ = [
    "PRIMARY",
    "SECONDARY",
    "ClickCounts",
    "Groups",
    "as_positions",
    "check_label_sets",
    "check_layers",
    "check_magnitude",
    "check_partial_label_sets",
    "check_ranks",
    "check_steps",
    "dcg",
    "declared_order",
    "discounts",
    "exponential_gains",
    "ideal_dcg",
    "ids_as_series",
    "is_missing_value",
    "ndcg_of_retrieved",
    "orderings_from_ranks",
    "ranks_from_orderings",
    "ranks_from_scores",
    "read_grades",
]
