import pickle

import numpy as np
import pytest

from preflearn import Preferences, Threshold

import naive


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("seed", range(15))
def test_grades_match_a_list_of_pairs(seed, mapping):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(0, 2 + seed, 40), rng.integers(0, 4, 40)
    scores = rng.integers(0, 6, 40) + y * (seed % 3)
    arcs, preferences = naive.grade_arcs(y, groups), Preferences.from_grades(y, groups).mapped(mapping)
    assert preferences.n_arcs == len(arcs)
    assert preferences.cost(scores) == naive.true_cost(naive.graphs_of(arcs, mapping), scores)
    assert preferences.margin(scores) == min(naive.lead(arc, scores) for arc in arcs)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("seed", range(10))
def test_hand_written_graphs_match_their_definition(seed, mapping):
    rng = np.random.default_rng(seed)
    arcs = naive.random_arcs(rng, 3, 40, n_labels=2, n_thresholds=2)
    scores, thresholds = rng.integers(0, 4, (3, 2)), [1, 2]
    preferences = naive.as_preferences(arcs, mapping)
    expected = naive.true_cost(naive.graphs_of(arcs, mapping), scores, thresholds)
    assert preferences.cost(scores, thresholds) == pytest.approx(expected)
    assert preferences.margin(scores, thresholds) == min(naive.lead(arc, scores, thresholds) for arc in arcs)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_row_weights_equal_repeated_rows(rng, mapping):
    y, groups, scores = rng.integers(0, 4, 30), rng.integers(0, 3, 30), rng.normal(size=30)
    counts = rng.integers(0, 4, 30)
    weighted = Preferences.from_grades(y, groups, sample_weight=counts).mapped(mapping)
    repeated = Preferences.from_grades(y.repeat(counts), groups.repeat(counts)).mapped(mapping)
    assert weighted.cost(scores) == repeated.cost(scores.repeat(counts)) > 0


def test_a_sum_keeps_the_graphs_of_both_parts(rng):
    scores = rng.normal(size=20)
    grades = Preferences.from_grades(rng.integers(0, 3, 20), sample_weight=rng.random(20)).mapped("domination")
    arcs = Preferences.from_arcs([(0, Threshold()), (Threshold(), 1), (2, 3)], graphs=[0, 0, 1], cost=[2, 3, 4])
    for total in (grades + arcs, arcs + grades):
        assert total.n_arcs == grades.n_arcs + 3
        assert total.cost(scores, [0.5]) == pytest.approx(grades.cost(scores) + arcs.cost(scores, [0.5]))


def test_a_tie_is_half_a_win_each_way():
    preferences = Preferences.from_pairs([(0, 1), (0, 1), (0, 1)], outcome=[1, 0.5, 0], cost=[1, 10, 100])
    assert (preferences.cost([1, 0]), preferences.cost([0, 1])) == (105, 6)


def test_equal_groups_gives_each_group_a_total_cost_of_one():
    preferences = Preferences.from_grades([2, 1, 0, 0, 1, 0], list("aaaabb"), equal_groups=True)
    assert preferences.cost(np.zeros(6)) == pytest.approx(2)


def test_a_long_list_is_stored_in_linear_room():
    preferences = Preferences.from_grades(np.arange(100_000.0))
    assert preferences.n_arcs == 100_000 * 99_999 // 2
    assert len(pickle.dumps(preferences)) < 120 * 100_000


def test_later_changes_to_the_input_do_not_reach_the_preferences():
    pairs, cost = np.array([[0, 1]]), np.array([2.0])
    preferences = Preferences.from_pairs(pairs, cost=cost)
    pairs[0], cost[0] = (1, 0), 5
    assert preferences.cost([0, 1]) == 2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Preferences.from_pairs([(1, 1)]), "to itself"),
        (lambda: Preferences.from_pairs([(0, -1)]), "out of range"),
        (lambda: Preferences.from_pairs([(0, 1.5)]), "whole numbers"),
        (lambda: Preferences.from_pairs([("a", "b")]), "row numbers"),
        (lambda: Preferences.from_pairs([]), "no pairs"),
        (lambda: Preferences.from_pairs([(0, 1, 2)]), r"shape \(m, 2\)"),
        (lambda: Preferences.from_pairs([(0, 1)], outcome=[-1]), "0.5 for a tie"),
        (lambda: Preferences.from_pairs([(0, 1)], cost=[-1]), "negative"),
        (lambda: Preferences.from_pairs([(0, 1)], margin=[1, 2]), "one value per pair"),
        (lambda: Preferences.from_pairs([(0, 5)]).cost([1, 2]), "Row 5 is out of range"),
        (lambda: Preferences.from_pairs([(0, 1)]).mapped("max"), "must be one of"),
        (lambda: Preferences.from_grades([1, np.nan]), "NaN in row 1"),
        (lambda: Preferences.from_grades([1, 0, 1], [2, 1]), r"np\.repeat"),
        (lambda: Preferences.from_grades([1, 0], ["a", None]), "missing id"),
        (lambda: Preferences.from_grades([1, 0]).cost([1, 2, 3]), "built from 2"),
        (lambda: Preferences.from_grades([1, 0], [1, 1], group_weight=[1, 2]), "varies within"),
        (lambda: Preferences.from_grades([1, 0], [1, 1], group_weight={2: 1}), "no entry"),
        (lambda: Preferences.from_arcs([(0, (0, 0))]), "to itself"),
        (lambda: Preferences.from_arcs([((0, 3), (0, 1))], n_labels=2), "out of range"),
        (lambda: Preferences.from_arcs([(0, Threshold())]).cost([1]), "thresholds"),
        (lambda: Preferences.from_arcs([((0, 0), (0, 1))]) + Preferences.from_pairs([(0, 1)]), "labels"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
