"""The public face of a set of preferences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_floats, as_vector, as_weights, check_option, check_pairs
from preflearn._utils.errors import InputError, NoPreferenceError, counted
from preflearn._utils.types import Floats, MatrixLike
from preflearn.preferences._arcs import Node, arc_blocks
from preflearn.preferences._blocks import COSTS, MAPPING_NAMES, Blocks, Costing, CostMapping
from preflearn.preferences._clicks import check_showings, click_blocks
from preflearn.preferences._cost import smallest_margin, true_cost
from preflearn.preferences._gain_costs import at_positions, with_gains_applied
from preflearn.preferences._instances import GroupValues, grade_blocks, pair_blocks
from preflearn.preferences._labels import (
    check_partial_orders,
    costed_label_blocks,
    label_set_blocks,
    partial_order_blocks,
    rank_blocks,
)
from preflearn.preferences._listing import ArcList, list_arcs
from preflearn.preferences._thresholds import ARCS, SCHEMES, layer_blocks, ordinal_blocks
from preflearn.targets import (
    ClickCounts,
    Groups,
    as_positions,
    check_label_sets,
    check_layers,
    check_ranks,
    check_steps,
    read_grades,
)


@dataclass(frozen=True, eq=False, repr=False)
class Preferences:
    """An immutable set of arcs "this node should score above that one", stored without listing them.

    A node is the score of a (row, label), or a learned threshold. Build one with a `from_...`
    method, and mix kinds of supervision with `+`. Each arc has a cost, and a margin that training
    asks for; both are 1 unless given.
    """

    _blocks: Blocks
    _n_rows: int | None = None
    """The length of the table that the preferences came from, if they came from one."""

    @classmethod
    def from_pairs(
        cls,
        pairs: ArrayLike,
        outcome: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        margin: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> "Preferences":
        """Prefer one row to another, pair by pair. Repeats, contradictions and cycles are allowed.

        Parameters
        ----------
        pairs : array of shape (m, 2)
            Row numbers, winner first.
        outcome : array of shape (m,), optional
            1 if the first row wins, 0 if the second does, 0.5 for a tie. A tie is an arc each way
            at half the cost.
        cost, margin : number or array of shape (m,), optional
        groups : array of shape (m,), optional
            The supervision that each pair belongs to, for `mapped`. By default all form one.
        """
        return cls(pair_blocks(*check_pairs(pairs, outcome), cost, margin, groups))

    @classmethod
    def from_grades(
        cls,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        group_weight: GroupValues | None = None,
        equal_groups: bool = False,
        costs: str = "unit",
    ) -> "Preferences":
        """Prefer each row to every row of its group with a lower grade. A group is one supervision.

        Parameters
        ----------
        y : array of shape (n_rows,)
            Higher is better. Only the order within a group matters.
        groups : array of shape (n_rows,), optional
            Query or pool ids, of any type and in any order. By default all rows form one list.
        sample_weight : array of shape (n_rows,), optional
            Weight 2 is the same as repeating the row in its group.
        group_weight : mapping from id to weight, or array of shape (n_rows,), optional
            Weight 2 is the same as repeating the whole group.
        equal_groups : bool
            Divide each group's costs by its number of arcs, so that long lists do not dominate.
        costs : "unit", "gain" or "ndcg"
            With "gain" an arc costs its winner's gain, 2**grade − 1, less its loser's, over the list's ideal DCG.
            "ndcg" multiplies that by the difference of the two rows' discounts at their present positions, as
            LambdaMART does, and leaves out arcs with neither row among the first 30. Both need grades from 0 up.
            Weights multiply these costs, and change neither positions nor the ideal DCG.
        """
        check_option(costs, "costs", COSTS)
        grades = as_vector(y, "y")
        lists = Groups.of(groups, len(grades))
        costing = Costing[costs.upper()]
        blocks = grade_blocks(grades, lists, sample_weight, group_weight, equal_groups, costing)
        return cls(blocks, len(grades))

    @classmethod
    def from_clicks(
        cls,
        clicks: ArrayLike,
        positions: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        rule: str = "all",
        propensity: ArrayLike | None = 1.0,
        impressions: ArrayLike | None = None,
        clip: float = 0.05,
    ) -> "Preferences":
        """Prefer clicked results to the others. A group, one showing of a result list, is one supervision.

        Parameters
        ----------
        clicks, positions : arrays of shape (n_rows,)
            1 or 0, and the place where the row was shown, from 0 or 1.
        rule : "all", "unclicked" or "skip_above", default="all"
            With "all" a click beats every other result, at a cost that makes up for position bias, and that is lower
            the less either result was seen. Otherwise it beats the unclicked results, or only those above it, and
            costs its inverse propensity.
        propensity : number or array of shape (n_rows,), default=1.0
            Each row's chance of being looked at, or η for position ** −η. 0 corrects nothing. `InstanceRanker`, which
            has the features, learns these chances.
        impressions : array of shape (n_rows,), optional
            How often each row was shown. `clicks` are then counts, and a group is all the showings of a list.
        clip : float
            The smallest propensity that is inverted, which bounds the costs.
        """
        clicked = as_vector(clicks, "clicks")
        position = as_positions(positions, len(clicked))
        lists = Groups.of(groups, len(clicked))
        if impressions is None:
            check_showings(position, lists)
        seen = as_floats(0 if propensity is None else propensity, "propensity")
        counts = ClickCounts.of(clicked, np.power(position, -seen) if seen.ndim == 0 else seen, impressions)
        return cls(click_blocks(counts, position, lists, rule, clip), len(clicked))

    @classmethod
    def from_label_ranks(cls, Y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> "Preferences":
        """Prefer each label of a row to those ranked after it. Here and below, a row is one supervision.

        `Y[i, j]` is the rank of label j: 1 is best, equal values tie, NaN is unranked, and numbers may be skipped.
        """
        ranks = check_ranks(Y)
        weight = as_weights(sample_weight, "sample_weight", len(ranks))
        return cls(rank_blocks(ranks, weight), len(ranks))

    @classmethod
    def from_partial_orders(cls, Y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> "Preferences":
        """Prefer label a to b in row i where `Y[i, a, b]` is true, and wherever that follows by transitivity."""
        beats = check_partial_orders(Y)
        weight = as_weights(sample_weight, "sample_weight", len(beats))
        return cls(partial_order_blocks(beats, weight), len(beats))

    @classmethod
    def from_label_sets(
        cls, Y: MatrixLike, *, costs: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> "Preferences":
        """Prefer the labels that a row has to those that it lacks.

        Y is a 0/1 table, dense or sparse. `costs[a, b]` is the cost of the arc from a member a to another label b.
        """
        table = check_label_sets(Y)
        weight = as_weights(sample_weight, "sample_weight", table.shape[0])
        blocks = label_set_blocks(table, weight) if costs is None else costed_label_blocks(table, costs, weight)
        return cls(blocks, len(weight))

    @classmethod
    def from_ordinal(
        cls,
        y: ArrayLike,
        *,
        order: Sequence[Any] | None = None,
        arcs: str = "all",
        shared_thresholds: bool = True,
        sample_weight: ArrayLike | None = None,
    ) -> "Preferences":
        """Put each score above the thresholds under its grade and below the others; R grades have R − 1.

        Parameters
        ----------
        y : array of shape (n_rows,), or (n_rows, n_targets) where NaN marks a missing grade
        order : sequence, optional
            The grades from lowest to highest. Text needs it, unless y is an ordered categorical.
        arcs : "all" or "adjacent"
            Arcs to every threshold, or to the two around the grade.
        shared_thresholds : bool
            If not, each target has its own R − 1, one target's after another's.
        """
        check_option(arcs, "arcs", ARCS)
        steps, scale = read_grades(y, order)
        steps, weight = check_steps(steps, sample_weight)
        return cls(ordinal_blocks(steps, len(scale), weight, arcs, shared_thresholds), len(steps))

    @classmethod
    def from_layers(
        cls,
        Y: MatrixLike,
        *,
        scheme: str = "one_threshold",
        arcs: str = "adjacent",
        sample_weight: ArrayLike | None = None,
    ) -> "Preferences":
        """Order each row's primary (2), secondary (1) and other (0) categories.

        Parameters
        ----------
        scheme : "one_threshold" or "ordinal"
            Primary > secondaries > τ > others, with the primary directly above τ if there are no
            secondaries; or primary > τ₁ > secondaries > τ₀ > others.
        arcs : "adjacent" or "all"
            "all" adds the primary over τ and over the others; or the primary over τ₀, and τ₁ over the others.
        """
        check_option(scheme, "scheme", SCHEMES)
        check_option(arcs, "arcs", ARCS)
        table = check_layers(Y)
        weight = as_weights(sample_weight, "sample_weight", table.shape[0])
        return cls(layer_blocks(table, weight, scheme, arcs), len(weight))

    @classmethod
    def from_arcs(
        cls,
        arcs: Iterable[tuple[Node, Node]],
        *,
        graphs: ArrayLike | None = None,
        disjunctions: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        margin: ArrayLike | None = None,
        n_labels: int | None = None,
    ) -> "Preferences":
        """Write any arcs and graphs by hand.

        Parameters
        ----------
        arcs : iterable of (winner, loser)
            Each end is a row number, a (row, label) pair or a `Threshold`.
        graphs : array of shape (n_arcs,), optional
            Arcs with the same id form one graph, which costs as much as its worst arc; `mapped`
            treats each as a supervision. By default all arcs form one supervision, a graph each.
        disjunctions : array of shape (n_arcs,), optional
            In place of `graphs`: of the arcs with the same id, at least one should hold. They cost as little as
            the best of them, under any mapping. Training is then not convex.
        cost, margin : number or array of shape (n_arcs,), optional
        n_labels : int, optional
            By default, one more than the highest label named.
        """
        if disjunctions is not None:
            has_free_arc = cost is not None and not np.all(cost)
            if graphs is not None or has_free_arc:
                raise InputError(
                    "Disjunctions take no graphs and no cost of 0. Build the other arcs apart, and add them with +."
                )
            blocks = arc_blocks(arcs, disjunctions, cost, margin, n_labels)
            return cls(replace(blocks, mapping=np.full(len(blocks), CostMapping.ANY, dtype=np.int64)))
        preferences = cls(arc_blocks(arcs, graphs, cost, margin, n_labels))
        return preferences if graphs is None else preferences.mapped("identity")

    @property
    def n_arcs(self) -> int:
        """The number of arcs that have a cost."""
        return int(self._blocks.arc_counts.sum())

    @property
    def n_rows(self) -> int:
        """The number of rows that the preferences speak of."""
        return self._n_rows or int(self._blocks.nodes.max(initial=-1)) // self.n_labels + 1

    @property
    def n_labels(self) -> int:
        """The number of scores per row."""
        return self._blocks.n_labels

    @property
    def n_thresholds(self) -> int:
        """The number of learned thresholds."""
        return self._blocks.n_thresholds

    def mapped(self, mapping: str) -> "Preferences":
        """Gather the arcs of each supervision into graphs, each of which costs its worst arc.

        - `"disagreement"`: a graph per arc, so the cost counts failed arcs.
        - `"domination"`: a graph per winner; counts nodes not above all that they should beat.
        - `"dominated"`: a graph per loser; counts nodes not below all that should beat them.
        - `"identity"`: one graph; counts supervisions in which any arc fails.
        """
        check_option(mapping, "mapping", MAPPING_NAMES)
        codes = np.where(self._blocks.mapping == CostMapping.ANY, self._blocks.mapping, CostMapping[mapping.upper()])
        return replace(self, _blocks=replace(self._blocks, mapping=codes))

    def arcs(self, max_arcs: int = 10_000_000, *, scores: ArrayLike | None = None) -> ArcList:
        """List the arcs, their costs and their graphs. More than `max_arcs` are refused, as each takes 40 bytes.

        Only `costs="ndcg"` needs `scores`, for the rows' positions.

        >>> arcs = Preferences.from_grades([2, 1, 0]).mapped("domination").arcs()
        >>> arcs.winner, arcs.loser, arcs.graph
        (array([0, 0, 1]), array([1, 2, 2]), array([0, 0, 1]))
        """
        if self.n_arcs > max_arcs:
            raise InputError(
                f"These preferences have {self.n_arcs:,} arcs, more than max_arcs={max_arcs:,}. "
                "Raise that, or use Objective, which does not list them."
            )
        blocks = with_gains_applied(self._blocks, lists_arcs=True).placed(self.n_rows)
        if blocks.follows_positions:
            if scores is None:
                raise InputError('With costs="ndcg" the arcs depend on the scores. Pass scores=.')
            blocks = at_positions(blocks, as_vector(scores, "scores", self.n_rows))
        return list_arcs(blocks)

    def cost(self, scores: ArrayLike, thresholds: ArrayLike | None = None) -> float:
        """Return the true cost: over the graphs, the sum of the largest cost of a failed arc.

        An arc fails unless its winner is strictly above its loser; required margins shape training
        alone. `scores` has shape (n_rows,) or (n_rows, n_labels).
        """
        values, shape = node_values(self, scores, thresholds)
        return true_cost(at_positions(blocks_of(self, shape[0], "scores"), values), values)

    def margin(self, scores: ArrayLike, thresholds: ArrayLike | None = None) -> float:
        """Return the smallest lead of a winner over its loser, which is positive when no arc fails."""
        values, shape = node_values(self, scores, thresholds)
        return smallest_margin(blocks_of(self, shape[0], "scores"), values)

    def __add__(self, other: "Preferences") -> "Preferences":
        """Join preferences on the same rows, labels and thresholds. Each keeps its own graphs."""
        if not isinstance(other, Preferences):
            return NotImplemented
        if self.n_labels != other.n_labels:
            raise InputError(
                f"Cannot add preferences over {self.n_labels} and {other.n_labels} labels. "
                "Build both over the same labels (from_arcs takes n_labels)."
            )
        shared = min(self.n_thresholds, other.n_thresholds)
        if not np.array_equal(self._blocks.follows[:shared], other._blocks.follows[:shared]):
            raise InputError("Cannot add preferences with different scales of thresholds. Use the same scales.")
        longer = max(self, other, key=lambda part: (part.n_rows, part._n_rows is not None))
        return Preferences(self._blocks.joined(other._blocks), longer._n_rows)

    def __repr__(self) -> str:
        return (
            f"<Preferences: {self.n_arcs:,} arcs, n_rows={self.n_rows}, "
            f"n_labels={self.n_labels}, n_thresholds={self.n_thresholds}>"
        )


def node_values(
    preferences: Preferences, scores: ArrayLike, thresholds: ArrayLike | None
) -> tuple[Floats, tuple[int, ...]]:
    """Return the scores and then the thresholds as one vector, and the shape that the scores had."""
    table = as_floats(scores, "scores")
    if table.ndim not in (1, 2) or table.size != len(table) * preferences.n_labels:
        raise InputError(f"scores must have shape (n_rows, {preferences.n_labels}); got {table.shape}.")
    levels = as_floats(() if thresholds is None else thresholds, "thresholds").ravel()
    if not preferences._blocks.learns_thresholds:
        if levels.any():
            raise InputError("The thresholds of these preferences are fixed at 0. Pass none.")
        levels = np.zeros(preferences.n_thresholds)
    if len(levels) != preferences.n_thresholds:
        raise InputError(
            f"These preferences have {counted(preferences.n_thresholds, 'thresholds')}, but {len(levels)} were given. "
            "Pass one value for each, as in thresholds=model.thresholds_."
        )
    return np.concatenate([table.ravel(), levels]), table.shape


def raw_blocks(preferences: Preferences) -> Blocks:
    """Return the blocks as they were built, before the number of rows is known."""
    return preferences._blocks


def with_graph_per_winner(preferences: Preferences) -> Preferences:
    """Take the disagreement mapping as domination."""
    return replace(preferences, _blocks=preferences._blocks.with_graph_per_winner())


def blocks_of(preferences: Preferences, n_rows: int, name: str = "X") -> Blocks:
    """Return the blocks for a table of `n_rows` rows, having checked that every index is in range."""
    if preferences._n_rows not in (None, n_rows):
        raise InputError(
            f"{name} has {n_rows} rows, but the preferences were built from {preferences._n_rows}. "
            "Pass the same rows to both."
        )
    if preferences.n_rows > n_rows:
        raise InputError(
            f"Row {preferences.n_rows - 1} is out of range: {name} has {n_rows} rows. Number the rows from 0."
        )
    return with_gains_applied(preferences._blocks).placed(n_rows)


def training_blocks(preferences: Preferences, n_rows: int) -> Blocks:
    """Like `blocks_of`, for a fit, which needs at least one preference."""
    blocks = blocks_of(preferences, n_rows)
    if not len(blocks):
        raise NoPreferenceError(
            f"There is no preference to learn from in these {n_rows} sample(s): nothing is better than anything "
            "else in its group (one class or grade only?). Check the target and the groups."
        )
    return blocks
