import numpy as np
import pytest
from scipy import sparse

from preflearn.model_selection import design_effect


def lists_of(rng, n_lists, n_ids):
    ids = rng.permutation(5 * n_lists) % n_ids
    return sparse.csr_array((np.ones(len(ids)), (np.arange(len(ids)) // 5, ids)))


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_effect_is_the_true_ratio_of_the_variances(rng, share):
    members = lists_of(rng, 4000, 4000)
    covariance = share * (members @ members.T) / 5 + (1 - share) * sparse.eye_array(4000)
    values = np.sqrt(share / 5) * members @ rng.normal(size=4000) + np.sqrt(1 - share) * rng.normal(size=4000)
    assert design_effect(values - values.mean(), members) == pytest.approx(covariance.sum() / 4000, abs=0.3)


@pytest.mark.parametrize("members", [sparse.eye_array(20, format="csr"), sparse.csr_array(np.ones((20, 3)))])
def test_ids_that_no_groups_or_all_groups_share_have_no_effect(rng, members):
    assert design_effect(rng.normal(size=20), members) == 1
