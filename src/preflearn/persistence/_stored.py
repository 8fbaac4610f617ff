"""An object as plain data: the form in which it is migrated, and from which it is built."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from preflearn._utils.imported import pipeline_class
from preflearn.persistence.schemas import check, check_steps, class_named, storable


class Stored(NamedTuple):
    """A class's name, the arguments that construct it, and its fitted attributes. Values may be `Stored` too."""

    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]

    @classmethod
    def of(cls, value: Any) -> "Stored":
        """Take one object apart, leaving those inside it as they are."""
        if not hasattr(value, "get_params"):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            return cls(type(value).__name__, fields, {})
        fitted = {name: item for name, item in sorted(vars(value).items()) if _is_fitted_name(name)}
        return cls(type(value).__name__, value.get_params(deep=False), fitted)

    def check(self) -> None:
        is_template = hasattr(class_named(self.name), "get_params") and not self.fitted  # Such as a committee's expert.
        if not is_template and (found := storable(self.name)) is not None:
            check(self.name, found.schema, self.parameters | self.fitted)
        if self.name == "TableModel" and not is_template:
            check_steps([("encoder", self.fitted["encoder_"]), ("model", self.fitted["estimator_"])])

    def build(self) -> Any:
        self.check()
        model = class_named(self.name)(**self.parameters)
        for name, item in self.fitted.items():
            if not _is_fitted_name(name):
                raise ValueError(f"{name!r} is no fitted attribute")
            setattr(model, name, item)
        return model


def replace_stored(value: Any, replace: Callable[[Stored], Any]) -> Any:
    """Return a copy with every `Stored` replaced, the innermost first."""
    if isinstance(value, Stored):
        return replace(Stored(value.name, *replace_stored([value.parameters, value.fitted], replace)))
    if type(value) in (list, tuple):
        return type(value)(replace_stored(item, replace) for item in value)
    if type(value) is dict:
        return {key: replace_stored(item, replace) for key, item in value.items()}
    if type(value) is pipeline_class():
        return type(value)(replace_stored(value.steps, replace))
    return value


def build(stored: Any) -> Any:
    """Check and construct all the objects of a model."""
    model = replace_stored(stored, Stored.build)
    if type(model) is pipeline_class():
        check_steps(model.steps)
    return model


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and "__" not in name
