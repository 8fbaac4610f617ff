"""LightGBM under the domination mapping: count the rows that are not above all that they should beat."""

import lightgbm
import numpy as np

from preflearn import Objective, Preferences
from preflearn.datasets import make_queries

X, grades, queries = make_queries(200, 20, 5, noise=0.2)
train, test = queries < 150, queries >= 150

objective = Objective(Preferences.from_grades(grades[train], queries[train]).mapped("domination"))
settings = {"objective": objective.for_lightgbm(), "verbose": -1}
booster = lightgbm.train(settings, lightgbm.Dataset(X[train]), num_boost_round=50)

held_out = Preferences.from_grades(grades[test], queries[test]).mapped("domination")
cost = held_out.cost(booster.predict(X[test]))
cost_by_chance = held_out.cost(np.random.default_rng(0).random(test.sum()))
print(f"{cost:.0f} held-out rows lie below a worse one; by chance, {cost_by_chance:.0f} do")
