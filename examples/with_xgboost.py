"""XGBoost on rankings of labels under the identity mapping: count the rankings with any mistake."""

import numpy as np
import xgboost

from preflearn import Objective, Preferences

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 3))
liking = np.column_stack([X[:, 0], np.abs(X[:, 1]), X[:, 2] ** 2 - 1])
ranks = 1 + (-liking).argsort().argsort()
train, test = slice(0, 800), slice(800, None)

objective = Objective(Preferences.from_label_ranks(ranks[train]).mapped("identity"))
# XGBoost reads only the shape of its labels: it grows a score for each column.
model = xgboost.XGBRegressor(objective=objective.for_xgboost(), n_estimators=50).fit(X[train], ranks[train])

held_out = Preferences.from_label_ranks(ranks[test]).mapped("identity")
cost, cost_by_chance = held_out.cost(model.predict(X[test])), held_out.cost(rng.random((200, 3)))
print(f"{cost:.0f} of 200 held-out rankings have a mistake; by chance, {cost_by_chance:.0f} do")
