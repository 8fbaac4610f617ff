"""The plots of the reports, and two for exploring models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse.csgraph import connected_components

from preflearn._utils.errors import InputError
from preflearn.metrics import Answers
from preflearn.preferences import Preferences, raw_blocks
from preflearn.risk import Bands

_BLUE, _ORANGE, _GREY = "#2a6fb0", "#d9772b", "#8a8f98"
_MAX_DRAWN_ARCS = 200


def plot_scores(board: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the `score` of each `item` of a leaderboard, with its interval if there is one."""
    ax = _with_rows(ax, board["item"].to_list())
    if "lower" in board.columns:
        ax.hlines(np.arange(len(board)), board["lower"], board["upper"], color=_BLUE, alpha=0.45, linewidth=3)
    ax.plot(board["score"], np.arange(len(board)), "o", color=_BLUE)
    ax.set_xlabel("score")
    return ax


def plot_metrics(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each `metric`'s `value` with its `lower` and `upper` bound, beside its `baseline`."""
    ax = plot_scores(table.rename({"metric": "item", "value": "score"}), ax)
    ax.lines[-1].set_label("model")
    ax.plot(table["baseline"], np.arange(len(table)), "D", color=_GREY, label="baseline")
    ax.set_xlabel("")
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def plot_weights(weights: Mapping[str, float], ax: Axes | None = None) -> Axes:
    """Draw a bar for each feature's weight, or for each term that `explain` gives."""
    ax, values = _with_rows(ax, list(weights)), np.array(list(weights.values()))
    ax.barh(np.arange(len(values)), values, color=np.where(values > 0, _BLUE, _ORANGE).tolist())
    ax.set_xlabel("weight")
    return ax


def plot_matrix(
    values: ArrayLike,
    names: Sequence[Any],
    ax: Axes | None = None,
    *,
    shares: bool = False,
    counts: ArrayLike | None = None,
) -> Axes:
    """Draw a confusion table, shaded within each row, or with `shares` a matrix of win rates. NaN stays blank.

    `counts` are the games behind each rate.
    """
    matrix, ax = np.asarray(values, dtype=float), _with_rows(ax, names)
    shade = matrix if shares else matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shade, cmap="RdBu" if shares else "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.set_xticks(range(len(names)), list(map(_short, names)), rotation=40, ha="right", parse_math=False)
    ax.grid(False)
    for row, column in np.argwhere(~np.isnan(matrix)):
        is_dark = abs(shade[row, column] - 0.5) > 0.3 if shares else shade[row, column] > 0.55
        text = f"{matrix[row, column]:.0%}" if shares else f"{matrix[row, column]:,.0f}"
        if counts is not None:
            text += f"\nof {np.asarray(counts)[row, column]:,.0f}"
        ax.text(column, row, text, ha="center", va="center", fontsize=7.5, color="white" if is_dark else "black")
    return ax


def plot_calibration(answers: Answers, ax: Axes | None = None) -> Axes:
    """Draw how often answers came true against their stated chance, by tenths, with 95% intervals."""
    stated, found, counts = answers.bins()
    hits, ax = np.round(found * counts), _axes(ax)
    ax.plot([0, 1], [0, 1], ":", color=_GREY, label="as stated")
    ax.vlines(stated, *stats.beta.interval(0.95, hits + 0.5, counts - hits + 0.5), color=_BLUE, alpha=0.45, linewidth=3)
    ax.plot(stated, found, "o", color=_BLUE, label="model")
    ax.set(xlabel="stated chance", ylabel="came true", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def plot_coverage(answers: Answers, ax: Axes | None = None) -> Axes:
    """Draw the precision of the surest answers, as more and more are taken."""
    curve, ax = answers.acceptance(), _axes(ax)
    is_steady = curve.counts >= min(10, curve.counts.max())
    ax.plot(curve.coverages[is_steady], curve.precisions[is_steady], color=_BLUE)
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), ylabel="share of those that are right")
    ax.set_xlabel("share of the answers taken" if answers.is_one_per_row else "share of the true ones found")
    ax.grid(alpha=0.25)
    return ax


def plot_demand(shares: pl.DataFrame, attribute: str, ax: Axes | None = None) -> Axes:
    """Draw each `option`'s `share` against the attribute that was swept, with its interval if there is one."""
    ax = _axes(ax)
    options = shares.partition_by("option", maintain_order=True)
    for own in options:
        (line,) = ax.plot(own[attribute], own["share"])
        if "lower" in own.columns:
            ax.fill_between(own[attribute], own["lower"], own["upper"], color=line.get_color(), alpha=0.15, linewidth=0)
    for label in ax.legend(ax.lines, [_short(own["option"][0]) for own in options], frameon=False).get_texts():
        label.set_parse_math(False)
    ax.set_xlabel(_short(attribute), parse_math=False)
    ax.set(ylabel="share", ylim=(0, None))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def plot_backtest(results: pl.DataFrame, ax: Axes | None = None, *, metric: str = "pairwise_accuracy") -> Axes:
    """Draw a metric on each pool of a `backtest`, and its running mean. A column `time` labels the pools."""
    ax, values = _over_time(ax, results), results[metric]
    ax.plot(values.to_numpy(), ".", color=_GREY, label="each pool")
    ax.plot((values.cum_sum() / values.cum_count()).forward_fill().to_numpy(), color=_BLUE, label="so far")
    if metric == "pairwise_accuracy":
        ax.axhline(0.5, color=_GREY, linestyle=":", label="chance")
    ax.tick_params(axis="x", pad=8)
    ax.set_ylabel(metric.replace("_", " "))
    ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def _over_time(ax: Axes | None, results: pl.DataFrame) -> Axes:
    ax = _axes(ax)
    ax.set(xlabel="pool, in order of time", xlim=(-1, len(results)))
    if "time" in results.columns:
        places = np.unique(np.linspace(0, len(results) - 1, 7 if ax.figure.bbox.width > 600 else 3).round().astype(int))
        ax.set_xticks(places, [str(time)[:10] for time in results["time"][places]], parse_math=False)
    return ax


def plot_experts(results: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw which experts voted on each pool of a committee's `backtest`."""
    ax = _over_time(ax, results)
    votes = [(time, expert) for time, experts in enumerate(results["experts"]) for expert in experts]
    ax.plot(*zip(*votes, strict=True), "s", color=_BLUE, markersize=3)
    ax.set_ylabel("expert, by chunk")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_utility(model: Any, X: ArrayLike, feature: int = 0, ax: Axes | None = None) -> Axes:
    """Draw a `GPObjectRanker`'s utility along one feature, with the others at their median in X.

    The utility is relative to its mean along the line, and the band is two deviations of that difference.
    """
    rows, ax = np.asarray(X, dtype=float), _axes(ax)
    line = np.tile(np.median(rows, axis=0), (100, 1))
    line[:, feature] = steps = np.linspace(rows[:, feature].min(), rows[:, feature].max(), 100)
    names = getattr(model, "feature_names_in_", None)
    mean, covariance = model.predict(
        line if names is None else pl.DataFrame(line, list(names), orient="row"), return_cov=True
    )
    margin = 2 * np.sqrt(np.maximum(covariance.diagonal() - 2 * covariance.mean(axis=0) + covariance.mean(), 0))
    ax.fill_between(
        steps, mean - mean.mean() - margin, mean - mean.mean() + margin, color=_BLUE, alpha=0.2, linewidth=0
    )
    ax.plot(steps, mean - mean.mean(), color=_BLUE)
    ax.set_xlabel(f"feature {feature}" if names is None else names[feature], parse_math=False)
    ax.set_ylabel("utility")
    return ax


def plot_preferences(preferences: Preferences, ax: Axes | None = None) -> Axes:
    """Draw a small graph of preferences, with winners above their losers. The nodes of a cycle share a level."""
    if not 0 < preferences.n_arcs <= _MAX_DRAWN_ARCS:
        raise InputError(
            f"A drawing takes 1 to {_MAX_DRAWN_ARCS} arcs, not {preferences.n_arcs:,}. Pass a few rows' worth."
        )
    arcs = Bands.of_blocks(raw_blocks(preferences), 0).bands
    head, tail, _ = arcs.draw(_MAX_DRAWN_ARCS, np.random.default_rng(0))
    nodes, (winner, loser) = np.unique([arcs.heads[head], arcs.tails[tail]], return_inverse=True)
    beats = np.zeros((len(nodes), len(nodes)), dtype=bool)
    beats[winner, loser] = True
    cycle = connected_components(beats, connection="strong")[1]
    depth, crosses = np.zeros(len(nodes)), cycle[winner] != cycle[loser]
    for _ in nodes:
        np.maximum.at(depth, cycle[loser[crosses]], depth[cycle[winner[crosses]]] + 1)
    level = depth[cycle]
    # A slight stagger keeps arcs that skip a level from running through the nodes between.
    places = []
    for i, own in enumerate(level):
        across = (np.sum(level[:i] == own) + 1) / (np.sum(level == own) + 1)
        places.append((across + 0.06 * (own % 2), -own))
    ax = _axes(ax)
    for a, b in np.argwhere(beats):
        path = "arc3,rad=0.25" if level[a] == level[b] else "arc3"
        arrow = {"arrowstyle": "-|>", "color": _GREY, "shrinkA": 14, "shrinkB": 14, "connectionstyle": path}
        ax.annotate("", places[b], places[a], arrowprops=arrow)
    for node, place in zip(nodes.tolist(), places, strict=True):
        if node < 0:
            name = f"τ{-1 - node}"
        else:
            name = str(node if preferences.n_labels == 1 else divmod(node, preferences.n_labels))
        ax.text(
            *place,
            name,
            ha="center",
            va="center",
            color="white",
            bbox={"boxstyle": "round", "color": _ORANGE if node < 0 else _BLUE},
        )
    ax.set(xlim=(0, 1.06), ylim=(-level.max() - 0.5, 0.5))
    ax.set_axis_off()
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _with_rows(ax: Axes | None, names: Sequence[Any]) -> Axes:
    ax = _axes(ax)
    ax.set_yticks(range(len(names)), list(map(_short, names)), parse_math=False)  # Users' text is never a formula.
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def _short(name: Any) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return text if len(text) <= 34 else text[:33] + "…"
