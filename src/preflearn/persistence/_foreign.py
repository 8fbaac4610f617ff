"""Other libraries' estimators, which skops stores without code."""

from typing import Any

from preflearn.losses import Loss

# What scikit-learn's preprocessing steps hold besides the types that skops trusts by itself.
_ALSO_TRUSTED = [
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.feature_selection._mutual_info.mutual_info_regression",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.feature_selection._univariate_selection.r_regression",
]


class UnstorableError(Exception):
    """A value that a file could not hold safely. The encoder notes the steps and attributes that lead to it."""

    def __init__(self, value: Any, types: list[str]) -> None:
        super().__init__(", ".join(types))
        self.value = value
        self.steps: list[str] = []
        self.attributes: list[str] = []

    def explained(self) -> str:
        place = f"the step {'__'.join(self.steps)!r}" if self.steps else "this model"
        if self.attributes:
            place = f"{'.'.join(self.attributes)} of {place}"
        return (
            f"A model file holds no code and only known types, so it cannot store {place}, which uses {self}. "
            f"{self._remedy()} store the whole model with pickle (cloudpickle for a lambda)."
        )

    def _remedy(self) -> str:
        if isinstance(self.value, Loss) and self.attributes == ["loss"]:
            parameter = "__".join([*self.steps, "loss"])
            return f'set_params({parameter}="auto") lets it be saved and changes no prediction. Or'
        if isinstance(self.value, Loss):
            return "Fit with a loss from preflearn.losses, or"
        if self.attributes[-1:] == ["kernel"]:
            return "Fit with a named kernel or one of scikit-learn's, or"
        return "Replace that part, or" if self.steps or self.attributes else "Use one of preflearn's own classes, or"


def dump_foreign(value: Any) -> bytes:
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    try:
        content = skops.io.dumps(value)
    except (UnsupportedTypeException, TypeError):
        raise UnstorableError(value, [type(value).__name__]) from None
    if untrusted := _untrusted_types(content):
        raise UnstorableError(value, untrusted)
    return content


def load_foreign(content: bytes) -> Any:
    import skops.io

    if untrusted := _untrusted_types(content):
        raise ValueError(f"it holds the untrusted type {untrusted[0]}")
    return skops.io.loads(content, trusted=_ALSO_TRUSTED)


def _untrusted_types(content: bytes) -> list[str]:
    import skops.io

    return [name for name in skops.io.get_untrusted_types(data=content) if name not in _ALSO_TRUSTED]
