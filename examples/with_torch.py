"""A network that learns grades and their thresholds under the identity mapping: count the rows graded wrongly."""

import numpy as np
import torch

from preflearn import Preferences
from preflearn.torch import preference_loss

torch.manual_seed(0)
X = torch.randn(1000, 2)
grades = np.digitize(X.norm(dim=1), [0.7, 1.2, 1.7])
train, test = slice(0, 800), slice(800, None)

preferences = Preferences.from_ordinal(grades[train]).mapped("identity")
network = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
thresholds = torch.nn.Parameter(torch.tensor([-1.0, 0.0, 1.0]))
optimizer = torch.optim.Adam([*network.parameters(), thresholds], lr=0.05)
for _ in range(150):
    optimizer.zero_grad()
    preference_loss(network(X[train]), preferences, thresholds=thresholds).backward()
    optimizer.step()

held_out, cuts = Preferences.from_ordinal(grades[test]).mapped("identity"), thresholds.detach()
scores = network(X[test]).detach()
cost, cost_by_chance = held_out.cost(scores, cuts), held_out.cost(scores[torch.randperm(200)], cuts)
print(f"{cost:.0f} of 200 held-out rows get a wrong grade; by chance, {cost_by_chance:.0f} do")
