"""How an estimator shows what its task and its scorer have learned, under scikit-learn's names."""

from dataclasses import fields
from typing import Any, TypeVar

Record = TypeVar("Record")


class OfScorer:
    """An attribute such as `coef_`, which is the field `coef` of `scorer_` and missing where that has none."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._field = name.removesuffix("_")

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        value = getattr(vars(estimator).get("scorer_"), self._field, None)
        if value is None:
            raise AttributeError(f"{type(estimator).__name__!r} object has no attribute {self._name!r}")
        return value

    def __set__(self, estimator: Any, value: Any) -> None:
        """Or the attribute would change, and the predictions would not."""
        raise AttributeError(f"{self._name} is read-only.")


def show(estimator: Any, record: Any) -> None:
    """Make attributes of those fields of `Targets` or a `Readout` that end in `_`."""
    for name in _shown_fields(record):
        setattr(estimator, name, getattr(record, name))


def shown(estimator: Any, kind: type[Record]) -> Record:
    """The reverse of `show`."""
    return kind(**{name: getattr(estimator, name) for name in _shown_fields(kind)})


def _shown_fields(record: Any) -> list[str]:
    return [field.name for field in fields(record) if field.name.endswith("_")]
