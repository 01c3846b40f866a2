"""ONNX's standard backend interface, as in `onnx.backend.test.BackendTest(graphopt.backend)`."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from graphopt._errors import Error
from graphopt._session import Session

# onnx's test runner passes these on to every backend.
_TOLERANCES = ("rtol", "atol")


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(listed) > len(names):
        raise Error(f"{len(listed)} inputs are given, but there are {len(names)}", "invalid input")
    return dict(zip(names, listed, strict=False))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    array = np.asarray(value)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


class BackendRep(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session
        self._outputs = base.namedtupledict("Outputs", [info.name for info in session.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the model's order, or a dict. The outputs go by place or by name."""
        names = [info.name for info in self.session.inputs]
        if isinstance(inputs, list | tuple) and len(inputs) > len(names):
            names = self._with_overridable(len(inputs) - len(names))
        return self._outputs(*self.session.run(_by_name(names, inputs), **kwargs))

    def _with_overridable(self, count: int) -> list[str]:
        """The required inputs and the first `count` of the others, in the graph's order."""
        fed = {info.name for info in (*self.session.inputs, *self.session.overridable_inputs[:count])}
        return [name for name in self.session.metadata.input_names if name in fed]


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """`kwargs` are those of graphopt.Session."""
        settings = {name: value for name, value in kwargs.items() if name not in _TOLERANCES}
        return BackendRep(Session(model.SerializeToString(), **{"backend": device.lower(), **settings}))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        opsets = [helper.make_opsetid(domain, n) for domain, n in {node.domain: 1, "": version}.items()]
        named = _by_name([name for name in node.input if name], inputs)
        declared = [_declare(name, value) for name, value in named.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        model = helper.make_model(helper.make_graph([node], "node", declared, results), opset_imports=opsets)
        return cls.prepare(model, device, **kwargs).run(named)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _can_start(device)


@cache
def _can_start(device: str) -> bool:
    try:
        Backend.run_node(helper.make_node("Identity", ["x"], ["y"]), [np.float32(0)], device)
    except Error:
        return False
    return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
