"""One case: an ONNX graph around one op, its inputs, and how its outputs are judged."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from census.operands import Operand, Tensor, literal

Keywords = dict[str, Any]  # For node() or graph().

_OPSET = 21
_IR_VERSION = 10
_DOMAINS = ("com.microsoft", "ai.onnx.preview")


@dataclass(frozen=True)
class Check:
    """What differs from the usual comparison with ONNX Runtime, whose optimizer is off."""

    tolerance: float | None = None  # Relative L2 error. None leaves it to the element type.
    is_quantized: bool = False  # A few integers may be off by one, since ties round either way.
    is_random: bool = False  # Only the statistics must agree.
    by_onnx: bool = False  # The oracle is ONNX's NumPy implementation.


USUAL = Check()
QUANTIZED = Check(is_quantized=True)
RANDOM = Check(is_random=True)
BY_ONNX = Check(by_onnx=True)


@dataclass(frozen=True)
class Case:
    op: str  # As the operator table spells it.
    name: str
    make_graph: Callable[[], onnx.GraphProto]  # Without inputs and initializers.
    operands: Mapping[str, Operand]
    opset: int
    check: Check

    def build(self) -> tuple[onnx.ModelProto, list[Tensor]]:
        """The model and its inputs, which depend on the case's name alone."""
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        graph, feed = self.make_graph(), []
        for name, operand in self.operands.items():
            tensor = operand.draw(random)
            if operand.is_constant:
                graph.initializer.append(numpy_helper.from_array(tensor, name))
            else:
                element = helper.np_dtype_to_tensor_dtype(tensor.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, tensor.shape))
                feed.append(tensor)
        imports = [helper.make_opsetid("", self.opset)]
        imports += [helper.make_opsetid(domain, 1) for domain in _DOMAINS if self.op.startswith(domain)]
        model = helper.make_model(graph, opset_imports=imports, ir_version=_IR_VERSION)
        return onnx.shape_inference.infer_shapes(model), feed


def _operand(value: Any) -> Operand:
    return value if isinstance(value, Operand) else literal(value)


def node(
    op: str, *inputs: Any, outputs: int = 1, since: int = _OPSET, check: Check = USUAL, **attributes: Any
) -> Case:
    """An input is an Operand, a literal's value, or None where it is left out. `since` is the opset."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    operands = {name: _operand(value) for name, value in zip(names, inputs, strict=True) if name}
    results = [f"y{index}" for index in range(outputs)]
    domain, _, op_type = op.rpartition(".")

    def make_graph() -> onnx.GraphProto:
        call = helper.make_node(op_type, names, results, domain=domain, **attributes)
        return helper.make_graph([call], op_type, [], [onnx.ValueInfoProto(name=name) for name in results])

    words = [operands[name].label if name else "-" for name in names]
    words += [f"{key}={_shown(value)}" for key, value in attributes.items()]
    words += [f"{outputs} outputs"] if outputs > 1 else []
    return Case(op, f"{op}({', '.join(words)})", make_graph, operands, since, check)


def _shown(value: Any) -> str:
    if isinstance(value, onnx.TensorProto):
        return literal(numpy_helper.to_array(value)).label
    if isinstance(value, list) and len(value) > 8:
        return f"{len(value)} values"
    return str(value).replace(" ", "").replace("'", "")


def graph(op: str, title: str, body: str, since: int = _OPSET, check: Check = USUAL, **inputs: Any) -> Case:
    """For an op that needs others around it. `body` is in ONNX's text form, and computes y."""
    operands = {name: _operand(value) for name, value in inputs.items()}

    def make_graph() -> onnx.GraphProto:
        parsed = onnx.parser.parse_graph(f"census () => (float y) {{ {body} }}")
        parsed.output[0].ClearField("type")
        return parsed

    labels = ", ".join(operand.label for operand in operands.values() if not operand.is_constant)
    return Case(op, f"{op}: {title} ({labels})", make_graph, operands, since, check)
