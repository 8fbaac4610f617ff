"""An ONNX graph that is built like an expression."""

from typing import Any

import numpy as np

from preflearn._utils.errors import InputError

_OPSETS = {"": 20, "ai.onnx.ml": 5}
_IR_VERSION = 10


class Graph:
    """Values go by their names. Anything else becomes a constant."""

    def __init__(self, taken: list[str]) -> None:
        try:
            import onnx
        except ImportError:
            raise InputError("ONNX needs the extra onnx. In preflearn's folder, run: pip install '.[onnx]'") from None
        self._onnx, self._graph = onnx, onnx.GraphProto()
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def input(self, name: str, dtype: type, *shape: int) -> str:
        self._graph.input.append(self._declared(name, dtype, shape))
        return name

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        inputs = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in arguments]
        tensors = {key: self._tensor(value) for key, value in attributes.items() if isinstance(value, np.ndarray)}
        output = f"{self._prefix}{len(self._graph.node)}"
        self._graph.node.append(self._onnx.helper.make_node(operator, inputs, [output], **attributes | tensors))
        return output

    def serialized(self, name: str, result: str, output: str, width: int, metadata: dict[str, str]) -> bytes:
        helper, self._graph.name = self._onnx.helper, name
        self._graph.node.append(helper.make_node("Identity", [result], [output]))
        self._graph.output.append(self._declared(output, np.float64, (width,)))
        domains = {node.domain for node in self._graph.node}
        opsets = [helper.make_opsetid(domain, _OPSETS[domain]) for domain in sorted(domains)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="preflearn")
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def _declared(self, name: str, dtype: type, shape: tuple[int, ...]) -> Any:
        helper = self._onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *shape])

    def _tensor(self, values: np.ndarray, name: str | None = None) -> Any:
        return self._onnx.numpy_helper.from_array(values, name)

    def _constant(self, values: np.ndarray) -> str:
        name = f"{self._prefix}constant{len(self._graph.initializer)}"
        self._graph.initializer.append(self._tensor(values, name))
        return name
