"""The errors that a user can mend. Any other exception is a fault of ours."""

from collections.abc import Iterable
from typing import Any

import numpy as np


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause and a remedy."""


class NoPreferenceError(InputError):
    """The rows are well formed, but say nothing to learn from or to score against."""


def some_names(names: Iterable[Any], at_most: int = 8) -> str:
    """List the first few for a message, and count the rest."""
    names = names.tolist() if isinstance(names, np.ndarray) else list(names)
    shown = ", ".join(map(repr, names[:at_most]))
    return f"{shown} and {len(names) - at_most} more" if len(names) > at_most else shown
