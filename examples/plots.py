"""Draw the README's picture from simulated data: python examples/plots.py docs/overview.png"""

import sys

import numpy as np
from matplotlib.figure import Figure

from preflearn import BradleyTerry, GPObjectRanker, Preferences, Threshold
from preflearn.report import plot_preferences, plot_scores, plot_utility

rng = np.random.default_rng(0)


def noisy_pairs(utility, count, noise):
    pairs = np.array([rng.choice(len(utility), 2, replace=False) for _ in range(count)])
    return np.take_along_axis(pairs, np.argsort(rng.normal(0, noise, pairs.shape) - utility[pairs]), axis=1)


figure = Figure(figsize=(11, 3.2), layout="constrained")
graph, taste, board = figure.subplots(1, 3)
arcs = [(0, 1), (0, 2), (1, Threshold()), (2, Threshold()), (Threshold(), 3), (Threshold(), 4)]
plot_preferences(Preferences.from_arcs(arcs), graph).set_title("Any supervision is a graph")

sweetness = np.linspace(0, 1, 30)[:, None]
process = GPObjectRanker().fit(sweetness, noisy_pairs(np.sin(4 * sweetness[:, 0]), 60, 0.3))
plot_utility(process, sweetness, ax=taste).set(title="A taste from 60 comparisons", xlabel="sweetness")

names = np.array(["alpha", "beta", "gamma", "delta", "epsilon", "zeta"])
games = names[noisy_pairs(np.array([1.5, 1.2, 0.6, 0.5, 0, -0.6]), 500, 1.2)]
plot_scores(BradleyTerry().fit(games).leaderboard(elo=True), board).set_title("A leaderboard with intervals")
figure.savefig(sys.argv[1], dpi=110)
