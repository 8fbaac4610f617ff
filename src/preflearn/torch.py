"""The objective as a PyTorch loss. It needs the extra `torch`."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from preflearn._utils.errors import InputError
from preflearn.losses import Loss
from preflearn.preferences import Preferences
from preflearn.risk import Objective

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["preference_loss"]


def preference_loss(
    scores: "Tensor",
    preferences: Preferences,
    loss: str | Loss = "logistic",
    thresholds: "Tensor | None" = None,
    *,
    width: float = 4.0,
) -> "Tensor":
    """Return the value of `Objective(preferences, loss, width=width)`, a sum over the graphs, with its gradient.

    It is computed on the CPU in float64. The value and the gradients come back on their tensors' device and dtype.
    There is no second derivative.

    Parameters
    ----------
    scores : tensor of shape (n_rows,) or (n_rows, n_labels)
    thresholds : tensor with one value for each learned threshold, optional
        Nothing keeps them in order. If that matters, pass a cumulative sum of positive steps.
    """
    function = _autograd_function()
    can_remember = isinstance(loss, str) and isinstance(preferences, Preferences)  # Neither can change.
    objective = (_remembered if can_remember else Objective)(preferences, loss, width=width)
    return function.apply(objective, scores, thresholds)


_remembered = lru_cache(maxsize=2)(Objective)  # For a training set and a validation set.


@cache
def _autograd_function() -> Any:
    try:
        import torch
    except ImportError as error:
        raise ImportError("preference_loss needs PyTorch. Install it with: pip install torch") from error

    def as_array(tensor: Any, name: str) -> Any:
        if not (torch.is_tensor(tensor) and tensor.is_floating_point()):
            raise InputError(f"{name} must be a tensor of floats. Convert it with torch.as_tensor({name}).float().")
        return tensor.detach().cpu().double().numpy()

    class PreferenceLoss(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, objective: Objective, scores: Any, thresholds: Any) -> Any:
            levels = None if thresholds is None else as_array(thresholds, "thresholds")
            result = objective(as_array(scores, "scores"), levels)
            by_threshold = None
            if thresholds is not None and objective.n_thresholds:
                by_threshold = thresholds.new_tensor(result.threshold_gradient).reshape(thresholds.shape)
            context.save_for_backward(scores.new_tensor(result.gradient), by_threshold)
            value = scores.new_tensor(result.value)
            if value.isinf():
                raise FloatingPointError(f"The loss {result.value:g} overflows {scores.dtype}. Pass scores.double().")
            return value

        @staticmethod
        def backward(context: Any, upstream: Any) -> Any:
            if torch.is_grad_enabled():
                raise RuntimeError("preference_loss has no second derivative. Drop create_graph=True.")
            by_score, by_threshold = context.saved_tensors
            if by_threshold is not None:
                by_threshold = upstream.to(by_threshold) * by_threshold
            return None, upstream * by_score, by_threshold

    return PreferenceLoss
