from ._answers import Acceptance as Acceptance, Answers as Answers
from ._clicks import LEAST_VIEWS as LEAST_VIEWS, click_dcg as click_dcg, click_discounts as click_discounts
from ._grades import macro_mean_absolute_error as macro_mean_absolute_error, mean_absolute_error as mean_absolute_error
from ._layers import (
    best_decision_threshold as best_decision_threshold,
    layer_confusion as layer_confusion,
    layer_pair_f1 as layer_pair_f1,
    layered_f1 as layered_f1,
)
from ._lists import RankedLists as RankedLists
from ._pairwise import (
    auc as auc,
    c_index as c_index,
    comparison_accuracy as comparison_accuracy,
    pairwise_accuracy as pairwise_accuracy,
)
from ._rankings import (
    kendall_tau as kendall_tau,
    labels_ahead as labels_ahead,
    misordered_labels as misordered_labels,
    position_error as position_error,
    spearman_rho as spearman_rho,
)
from ._retrieval import (
    average_precision as average_precision,
    hit_rate as hit_rate,
    ndcg as ndcg,
    precision_at_k as precision_at_k,
    precision_at_recall as precision_at_recall,
    recall_at_k as recall_at_k,
    reciprocal_rank as reciprocal_rank,
    usual_gain as usual_gain,
)
from ._table import (
    METRICS as METRICS,
    full_name as full_name,
    named_metric as named_metric,
    of_clicks as of_clicks,
    spoken as spoken,
)
from ._trec import trec_measures as trec_measures, trec_measures_by_query as trec_measures_by_query
