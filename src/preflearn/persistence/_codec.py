"""Models to JSON and arrays, and back. Only the classes named here are ever built from a file."""

import dataclasses
import importlib
import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.gaussian_process import kernels
from sklearn.pipeline import Pipeline

import preflearn
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array

# Files name a class by its key here, so a class may move without breaking them.
_HOMES = {
    "preflearn": [name for name in preflearn.__all__ if name[0].isupper() and name != "Preferences"],
    "preflearn.text": ("TextVectorizer",),
    "preflearn.losses": ("Exponential", "Hinge", "Logistic", "Perceptron", "Sigmoid", "SquaredHinge"),
    "preflearn.preprocessing._table_encoder": ("TableEncoder",),
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}


def _own_class(name: str) -> Any:
    if name not in _MODULE_OF:
        raise ValueError(f"it holds a {name}, which this version does not know")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


class Encoder:
    """Plain values stay JSON; anything else becomes an object with one key that names its kind."""

    def __init__(self) -> None:
        self.members: dict[str, bytes] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) is list:
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if type(value) is dict:
            return {"dict": [self.encode(list(item)) for item in value.items()]}
        if isinstance(value, np.ndarray | range) or type(value).__module__.startswith(("pandas.", "polars.")):
            return self._array(np.asarray(value))
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            return {"csr": self.encode([matrix.data, matrix.indices, matrix.indptr, list(matrix.shape)])}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.encode(value.get_state())}
        if type(value) is Pipeline:
            return {"pipeline": [self.encode(list(step)) for step in value.steps]}
        name = type(value).__name__
        if type(value) is _kernel_class(name):
            return {"kernel": [name, self.encode(value.get_params(deep=False))]}
        return self._own(value) if name in _MODULE_OF and type(value) is _own_class(name) else self._foreign(value)

    def _member(self, suffix: str, content: bytes) -> str:
        name = f"{len(self.members)}.{suffix}"
        self.members[name] = content
        return name

    def _array(self, array: Array) -> Any:
        if array.dtype == object:
            return {"objects": [list(array.shape), self.encode(array.ravel().tolist())]}
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        return {"array": self._member("npy", buffer.getvalue())}

    def _own(self, value: Any) -> Any:
        parameters = value.get_params(deep=False) if hasattr(value, "get_params") else dataclasses.asdict(value)
        fitted = {name: item for name, item in vars(value).items() if name.endswith("_") and "__" not in name}
        return {
            "object": {
                "class": type(value).__name__,
                "parameters": {name: self.encode(item) for name, item in parameters.items()},
                "fitted": {name: self.encode(item) for name, item in sorted(fitted.items())},
            }
        }

    def _foreign(self, value: Any) -> Any:
        import skops.io

        content = skops.io.dumps(value)
        untrusted = _untrusted_types(content)
        if untrusted:
            raise InputError(
                f"A model file holds no code, so it cannot store {', '.join(untrusted)}. Use pickle for this model. "
                'If that is only a loss, set_params(loss="hinge") lets it be saved and changes no prediction.'
            )
        return {"skops": self._member("skops", content)}


class Decoder:
    def __init__(self, read_member: Callable[[str], bytes]) -> None:
        self._read = read_member

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "object":
            return self._own(content)
        content = self.decode(content)
        match kind:
            case "float":
                return float(content)
            case "tuple":
                return tuple(content)
            case "dict":
                return dict(content)
            case "array":
                return self._array(content)
            case "objects":
                return np.fromiter(content[1], dtype=object, count=len(content[1])).reshape(content[0])
            case "csr":
                matrix = sparse.csr_array(tuple(content[:3]), shape=tuple(content[3]))
                matrix.check_format()
                return matrix
            case "random_state":
                state = np.random.RandomState()
                state.set_state(content)
                return state
            case "pipeline":
                return Pipeline([tuple(step) for step in content])
            case "kernel":
                return _kernel_class(content[0])(**content[1])
            case "skops":
                return self._foreign(content)
        raise ValueError(f"it holds a value of the unknown kind {kind!r}")

    def _array(self, name: str) -> Array:
        content = self._read(name)
        stream = io.BytesIO(content)
        read_header = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
        shape, _, dtype = read_header[np.lib.format.read_magic(stream)[0]](stream)
        if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():  # Checked before it is allocated.
            raise ValueError(f"the array {name} is not of its stated size")
        return np.load(io.BytesIO(content), allow_pickle=False)

    def _own(self, content: dict[str, Any]) -> Any:
        parameters = {name: self.decode(item) for name, item in content["parameters"].items()}
        model = _own_class(content["class"])(**parameters)
        for name, item in content["fitted"].items():
            if not name.endswith("_") or "__" in name:
                raise ValueError(f"{name!r} is no fitted attribute")
            setattr(model, name, self.decode(item))
        return model

    def _foreign(self, name: str) -> Any:
        import skops.io

        content = self._read(name)
        if untrusted := _untrusted_types(content):
            raise ValueError(f"it holds the untrusted type {untrusted[0]}")
        return skops.io.loads(content)


def _kernel_class(name: str) -> Any:
    """Return one of scikit-learn's Gaussian-process kernels, which hold only numbers, or None."""
    found = vars(kernels).get(name)
    return found if isinstance(found, type) and issubclass(found, kernels.Kernel) else None


def _untrusted_types(content: bytes) -> list[str]:
    import skops.io

    return skops.io.get_untrusted_types(data=content)
