"""Models to JSON and arrays, and back to plain data."""

import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.imported import pipeline_class
from preflearn._utils.types import Array
from preflearn.persistence._foreign import UnstorableError, dump_foreign, load_foreign
from preflearn.persistence._stored import Stored
from preflearn.persistence.schemas import check_steps, class_named, storable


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
        if type(value) is pl.DataFrame:
            return {"table": self.encode(value.to_dict(as_series=False))}
        if isinstance(value, np.ndarray | range) or type(value).__module__.startswith(("pandas.", "polars.")):
            return self._array(np.asarray(value))
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            return {"csr": self.encode([matrix.data, matrix.indices, matrix.indptr, list(matrix.shape)])}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.encode(value.get_state())}
        if type(value) is pipeline_class():
            return self._pipeline(value)
        name = type(value).__name__
        if type(value) is _kernel_class(name):
            return {"kernel": [name, self.encode(value.get_params(deep=False))]}
        if storable(name) and type(value) is class_named(name):
            return self._own(Stored.of(value))
        return {"skops": self._member("skops", dump_foreign(value))}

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

    def _pipeline(self, pipeline: Any) -> Any:
        steps = []
        for name, step in pipeline.steps:
            try:
                steps.append([name, self.encode(step)])
            except UnstorableError as error:
                error.steps.insert(0, name)
                raise
        check_steps(pipeline.steps)
        return {"pipeline": steps}

    def _own(self, stored: Stored) -> Any:
        stored.check()
        parameters, fitted = self._attributes(stored.parameters), self._attributes(stored.fitted)
        return {"object": {"class": stored.name, "parameters": parameters, "fitted": fitted}}

    def _attributes(self, values: dict[str, Any]) -> dict[str, Any]:
        encoded = {}
        for name, value in values.items():
            try:
                encoded[name] = self.encode(value)
            except UnstorableError as error:
                # Steps below an attribute are those of an inner pipeline, not of the model.
                error.attributes, error.steps = [name, *error.steps, *error.attributes], []
                raise
        return encoded


class Decoder:
    """Our own classes come back as `Stored`, since an older file is migrated before they are built."""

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
            case "table":
                return pl.DataFrame(content, strict=False)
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
                from sklearn.pipeline import Pipeline

                return Pipeline([tuple(step) for step in content])
            case "kernel":
                return _kernel_class(content[0])(**content[1])
            case "skops":
                return load_foreign(self._read(content))
        raise ValueError(f"it holds a value of the unknown kind {kind!r}")

    def _array(self, name: str) -> Array:
        content = self._read(name)
        stream = io.BytesIO(content)
        read_header = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
        shape, _, dtype = read_header[np.lib.format.read_magic(stream)[0]](stream)
        if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():  # Checked before it is allocated.
            raise ValueError(f"the array {name} is not of its stated size")
        return np.load(io.BytesIO(content), allow_pickle=False)

    def _own(self, content: dict[str, Any]) -> Stored:
        parameters = {name: self.decode(item) for name, item in content["parameters"].items()}
        fitted = {name: self.decode(item) for name, item in content["fitted"].items()}
        return Stored(content["class"], parameters, fitted)


def _kernel_class(name: str) -> Any:
    """Return one of scikit-learn's Gaussian-process kernels, which hold only numbers, or None."""
    from sklearn.gaussian_process import kernels

    found = vars(kernels).get(name)
    return found if isinstance(found, type) and issubclass(found, kernels.Kernel) else None
