"""The risk of some preferences as a function of scores, whatever gave them."""

from preflearn.losses import Loss, resolve_loss
from preflearn.preferences import Preferences


class Objective:
    """Σ over graphs of the largest cost · loss(margin) in the graph."""

    def __init__(self, preferences: Preferences, loss: str | Loss = "logistic") -> None:
        self.preferences, self.loss = preferences, resolve_loss(loss)
