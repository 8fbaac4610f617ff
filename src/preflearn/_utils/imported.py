"""Ask for a class of another library without importing it."""

import sys
from typing import Any


class _NotImported:
    """It has no instances."""


def pipeline_class() -> Any:
    """Return scikit-learn's Pipeline, to test types with. Until it is imported, which is slow, nothing can be one."""
    return getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", _NotImported)
