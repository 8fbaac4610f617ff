"""The base of all estimators."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from preflearn._utils.errors import InputError
from preflearn._utils.private_api import check_parameters


class Estimator(BaseEstimator):
    _shared_docs: ClassVar[str] = ""
    """Stands in for `{shared}` in the docstrings of subclasses."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:  # Python 3.13 strips the indent of docstrings.
            is_indented = "    {shared}" in cls.__doc__
            shared = cls._shared_docs if is_indented else cls._shared_docs.replace("\n    ", "\n")
            cls.__doc__ = cls.__doc__.replace("{shared}", shared.lstrip())

    @contextmanager
    def _fitting(self, y: Any, *, afresh: bool = True) -> Iterator[None]:
        """Check the parameters and forget any earlier fit. If this one is refused or interrupted, restore that."""
        check_parameters(self)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        before = dict(vars(self))
        try:
            if afresh:
                self.__dict__ = {name: value for name, value in before.items() if not _is_fitted_state(name)}
            for name in ("calibration_", "acceptance_", "route_cuts_"):  # They go by the old scores.
                self.__dict__.pop(name, None)
            yield
        except BaseException:
            self.__dict__ = before
            raise


def _is_fitted_state(name: str) -> bool:
    return name.endswith("_") or name == "_warm"
