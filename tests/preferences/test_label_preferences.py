import pickle

import numpy as np
import pytest
from scipy import sparse

from preflearn import PreferenceMachine, Preferences, Threshold, orderings_from_ranks, ranks_from_orderings
from preflearn.preferences._blocks import LISTED

import naive
from naive import Arc

LOW, HIGH = Threshold(0), Threshold(1)


def arcs_of(preferences):
    """List the arcs as (winner, loser), where a score is its label."""
    blocks, arcs = preferences._blocks, []
    for sets in zip(blocks.winners, blocks.losers, strict=True):
        sides = [[Threshold(-1 - n) if n < 0 else n for n in blocks.members(one[None]).node.tolist()] for one in sets]
        arcs += [(winner, loser) for winner in sides[0] for loser in sides[1]]
    assert len(arcs) == len(set(arcs)) == preferences.n_arcs
    return set(arcs)


def test_the_worked_examples_of_the_paper():
    layers, ordinal = [[2, 1, 1, 0, 0]], {(0, HIGH), (HIGH, 1), (HIGH, 2), (1, LOW), (2, LOW), (LOW, 3), (LOW, 4)}
    assert arcs_of(Preferences.from_layers(layers, scheme="ordinal")) == ordinal
    assert arcs_of(Preferences.from_ordinal(layers, arcs="adjacent")) == ordinal
    ordinal |= {(HIGH, 3), (HIGH, 4), (0, LOW)}
    assert arcs_of(Preferences.from_layers(layers, scheme="ordinal", arcs="all")) == ordinal
    assert arcs_of(Preferences.from_ordinal(layers)) == ordinal
    ad_hoc = {(0, 1), (0, 2), (1, LOW), (2, LOW), (LOW, 3), (LOW, 4)}
    assert arcs_of(Preferences.from_layers(layers)) == ad_hoc
    assert arcs_of(Preferences.from_layers(layers, arcs="all")) == ad_hoc | {(0, LOW), (0, 3), (0, 4)}
    assert arcs_of(Preferences.from_layers([[2, 0, 0, 0, 0]])) == {(0, LOW), (LOW, 1), (LOW, 2), (LOW, 3), (LOW, 4)}


def test_a_partial_order_is_closed_under_transitivity():
    beats = np.eye(4, dtype=bool)[None].copy()
    beats[0, 2, 1] = beats[0, 1, 0] = True
    assert arcs_of(Preferences.from_partial_orders(beats)) == {(2, 1), (1, 0), (2, 0)}


def supervision(kind, rng):
    """Return preferences over 12 rows and 4 labels, the same as a list of arcs, and their number of scales."""
    weight, cells = rng.uniform(0.5, 2, 12), [(i, a) for i in range(12) for a in range(4)]
    table = rng.integers(1, 4, (12, 4)).astype(float)
    if kind == "ranks":
        table[rng.random((12, 4)) < 0.2] = np.nan
        arcs = [Arc((i, a), (i, b), i, weight[i]) for i, a in cells for b in range(4) if table[i, a] < table[i, b]]
        return Preferences.from_label_ranks(3 * table, sample_weight=weight), arcs, 1
    if kind in ("sets", "costs"):
        has, costs = table == 1, rng.uniform(0, 2, (4, 4)) if kind == "costs" else None
        arcs = [
            Arc((i, a), (i, b), i, weight[i] * (1 if costs is None else costs[a, b]))
            for i, a in cells
            for b in range(4)
            if has[i, a] > has[i, b]
        ]
        return Preferences.from_label_sets(sparse.csr_array(has), costs=costs, sample_weight=weight), arcs, 1
    is_shared, arcs = kind == "adjacent", []
    for i, a in cells:
        for t in range(2):
            ends = ((i, a), Threshold(t + 2 * a * (not is_shared)))
            if not is_shared or table[i, a] - 1 in (t, t + 1):
                arcs.append(Arc(*(ends if table[i, a] - 1 > t else ends[::-1]), i, weight[i]))
    options = {"arcs": "adjacent" if is_shared else "all", "shared_thresholds": is_shared, "sample_weight": weight}
    return Preferences.from_ordinal(table, **options), arcs, 1 if is_shared else 4


KINDS = ["ranks", "sets", "costs", "adjacent", "per target"]


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_builders_match_a_list_of_arcs(seed, kind, mapping):
    rng = np.random.default_rng(seed)
    preferences, arcs, _ = supervision(kind, rng)
    scores, thresholds = rng.integers(0, 4, (12, 4)), np.resize([1, 2], preferences.n_thresholds)
    assert preferences.n_arcs == len(arcs)
    expected = naive.true_cost(naive.graphs_of(arcs, mapping), scores, thresholds)
    assert preferences.mapped(mapping).cost(scores, thresholds) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:No weights did better")
@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "exponential"])
@pytest.mark.parametrize("kind", KINDS)
def test_both_solvers_reach_the_optimum_of_cvxpy(rng, kind, loss, mapping):
    (preferences, arcs, scales), X = supervision(kind, rng), rng.normal(size=(12, 8))
    graphs = naive.graphs_of(arcs, mapping)
    best, _ = naive.optimum(X, graphs, loss, 0.5, 4, preferences.n_thresholds, intercepts=True, scales=scales)
    for solver in ("newton", "dual"):
        model = PreferenceMachine(loss=loss, mapping=mapping, solver=solver, C=0.5, fit_intercept=True)
        naive.assert_certified(model.fit(X, preferences), best)


def test_the_other_labels_take_no_room():
    sets = sparse.eye_array(100, 50_000, format="csr")
    preferences = Preferences.from_label_sets(sets)
    assert preferences.n_arcs == 100 * 49_999
    assert len(pickle.dumps(preferences)) < 20_000
    assert (preferences._blocks.losers[:, 2] != LISTED).all()


def test_orderings_and_ranks_are_never_confused():
    assert ranks_from_orderings([2, 0, 1]).tolist() == [2, 3, 1]
    assert orderings_from_ranks([2, 3, 1]) == [2, 0, 1]
    orderings = [["c", ("a", "b")], ["b"]]
    assert orderings_from_ranks(ranks_from_orderings(orderings, "abc"), "abc") == orderings
    with pytest.raises(ValueError, match="ranks_from_orderings"):
        Preferences.from_label_ranks([[2, 0, 1]])
    with pytest.raises(ValueError, match="twice"):
        ranks_from_orderings([[1, 1]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Preferences.from_layers([[2, 0], [1, 1]]), "Row 1 of Y has 0 primary"),
        (lambda: Preferences.from_layers([[2, 2]]), "Row 0 of Y has 2 primary"),
        (lambda: Preferences.from_label_sets([[1, 0], [0, 3]]), "value 3 in row 1"),
        (lambda: Preferences.from_label_sets([[1, 0]], costs=np.ones((3, 3))), "2 by 2"),
        (lambda: Preferences.from_ordinal(["low", "high"]), "order="),
        (lambda: Preferences.from_ordinal([1, np.nan, 2]), "NaN or None in row 1"),
        (lambda: Preferences.from_ordinal(np.linspace(0, 1, 99)), "continuous"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
