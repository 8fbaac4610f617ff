"""A joint feature map φ(x, y): score labels by their own features, even labels that training never saw.

Simulated diners rank dishes. With φ(diner, dish) = diner ⊗ dish, each (diner, dish) is one row, and a
diner's ranking is one group. For this bilinear map, a coding matrix gives the same model in less memory.
"""

import numpy as np

from preflearn import InstanceRanker, LabelRanker
from preflearn.metrics import kendall_tau

rng = np.random.default_rng(0)
diners, dishes = rng.normal(size=(200, 4)), rng.normal(size=(12, 3))
liking = diners @ rng.normal(size=(4, 3)) @ dishes.T + rng.normal(size=(200, 12))
known, new = slice(0, 8), slice(8, 12)


def joint_features(diners, dishes):
    return np.einsum("ia,jb->ijab", diners, dishes).reshape(len(diners) * len(dishes), -1)


joint = InstanceRanker(tol=1e-8).fit(
    joint_features(diners, dishes[known]), liking[:, known].ravel(), groups=np.arange(200).repeat(8)
)
scores = joint.predict(joint_features(diners, dishes[new])).reshape(200, 4)
print(f"Kendall's tau on four unseen dishes: {kendall_tau(liking[:, new], scores):.2f}")

ranks = (-liking[:, known]).argsort().argsort() + 1
coded = LabelRanker(coding=dishes[known], fit_intercept=False, tol=1e-8).fit(diners, ranks)
print(f"Objective with the joint map {joint.objective_:.2f}, with the coding matrix {coded.objective_:.2f}")
