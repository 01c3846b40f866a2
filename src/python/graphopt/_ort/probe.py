"""Finds what ONNX Runtime's option objects hold but have no getter for, by trying them on a tiny model."""

import io
import struct
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from graphopt._errors import Error
from graphopt._ort.wire import Message, field
from graphopt._session import Model

# Field numbers, from onnx.proto.
_IR_VERSION, _GRAPH, _OPSET, _OPSET_VERSION = 1, 7, 8, 2
_NODE, _GRAPH_NAME, _INITIALIZER, _INPUT, _OUTPUT = 1, 2, 5, 11, 12
_NODE_INPUT, _NODE_OUTPUT, _OP_TYPE, _ATTRIBUTE, _BODY = 1, 2, 4, 5, 6
_DIMS, _DATA_TYPE, _TENSOR_NAME, _EXTERNAL_DATA, _DATA_LOCATION = 1, 2, 8, 13, 14
_NAME, _TYPE, _TENSOR_TYPE, _ELEMENT, _SHAPE, _DIM = 1, 2, 1, 1, 2, 1
_DIM_VALUE, _DIM_NAME, _DENOTATION = 1, 2, 3
_KEY, _VALUE = 1, 2
_FLOAT = _EXTERNAL = 1

_PROBING = {
    "graph_optimization_level": 0,
    "log_severity_level": 4,
    "intra_op_num_threads": 1,
    "optimized_model_filepath": "",
    "enable_profiling": False,
}

lock = threading.Lock()
"""A probe changes the caller's options for a moment. Hold this to probe or to read them."""


@dataclass(frozen=True)
class _Skimmed:
    initializers: dict[bytes, int]
    """With their element types."""
    has_external_data: bool
    dimensions: list[tuple[bytes, bytes]]
    """The name and the denotation of each free one."""


def _onnx_in(file: BinaryIO) -> Message:
    """A compiled file ends with it: see docs/compiled-file.md."""
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    if not file.read(64).startswith(b"graphopt compiled model"):
        return Message(file, 0, end)
    (blobs,) = struct.unpack("<Q", file.read(8))
    file.seek(24 * (blobs - 1), io.SEEK_CUR)
    (size,) = struct.unpack("<Q", file.read(8))
    padding = -size % 64
    return Message(file, end - padding - size, end - padding)


def _initializers_in(graph: Message) -> Iterator[Message]:
    yield from graph.messages(_INITIALIZER)
    for body in graph.messages(_NODE, _ATTRIBUTE, _BODY):
        yield from _initializers_in(body)


def _skim(model: Model) -> _Skimmed | None:
    """None for a model that cannot be read, of which the load will say more."""
    try:
        is_bytes = isinstance(model, bytes | bytearray | memoryview)
        with io.BytesIO(model) if is_bytes else Path(model).open("rb") as file:  # type: ignore[arg-type]
            graph = next(_onnx_in(file).messages(_GRAPH))
            tensors = list(_initializers_in(graph))
            types = {tensor.string(_TENSOR_NAME): tensor.number(_DATA_TYPE) or _FLOAT for tensor in tensors}
            dimensions = {
                (dim.string(_DIM_NAME), dim.string(_DENOTATION))
                for each in graph.messages(_INPUT)
                if each.string(_NAME) not in types
                for dim in each.messages(_TYPE, _TENSOR_TYPE, _SHAPE, _DIM)
                if dim.number(_DIM_VALUE) is None
            }
            return _Skimmed(types, any(tensor.number(_DATA_LOCATION) for tensor in tensors), [*dimensions])
    except (OSError, ValueError, OverflowError, StopIteration, RecursionError, struct.error):
        return None


def _model(*parts: bytes) -> bytes:
    graph = field(_GRAPH, field(_GRAPH_NAME, b"probe"), *parts)
    return field(_IR_VERSION, 7) + graph + field(_OPSET, field(_OPSET_VERSION, 13))


def _reading(op: bytes, name: bytes, element: int = _FLOAT, size: int = 0, place: bytes = b"") -> bytes:
    """An initializer, and an output that `op` makes of it."""
    output = b"graphopt: " + name.hex().encode()
    return (
        field(_INITIALIZER, field(_DIMS, size), field(_DATA_TYPE, element), field(_TENSOR_NAME, name), place)
        + field(_NODE, field(_NODE_INPUT, name), field(_NODE_OUTPUT, output), field(_OP_TYPE, op))
        + field(_OUTPUT, field(_NAME, output))
    )


def _input(number: int, name: bytes, denotation: bytes) -> bytes:
    dim = field(_DIM, field(_DIM_NAME, name) if name else b"", field(_DENOTATION, denotation))
    declared = field(_TYPE, field(_TENSOR_TYPE, field(_ELEMENT, _FLOAT), field(_SHAPE, dim)))
    return field(_INPUT, field(_NAME, b"graphopt: input %d" % number), declared)


def free_dimensions(model: Model) -> list[tuple[str, str]] | None:
    """The name and the denotation of each; None for a model that cannot be read."""
    skimmed = _skim(model)
    if skimmed is None:
        return None
    return [
        (name.decode(errors="surrogateescape"), kind.decode(errors="replace"))
        for name, kind in skimmed.dimensions
    ]


def identity_model(element: int = _FLOAT) -> bytes:
    """From x to y, of any shape."""
    declared = field(_TYPE, field(_TENSOR_TYPE, field(_ELEMENT, element)))
    node = field(_NODE, field(_NODE_INPUT, b"x"), field(_NODE_OUTPUT, b"y"), field(_OP_TYPE, b"Identity"))
    return _model(node, field(_INPUT, field(_NAME, b"x"), declared), field(_OUTPUT, field(_NAME, b"y")))


_IDLE = _reading(b"Shape", b"graphopt: idle")


def _open(model: bytes | str, options: Any) -> Any:
    return sys.modules["onnxruntime"].InferenceSession(model, options, ["CPUExecutionProvider"])


@contextmanager
def _probing(options: Any) -> Iterator[None]:
    usual = {name: getattr(options, name) for name in _PROBING}
    try:
        for name, value in _PROBING.items():
            setattr(options, name, type(usual[name])(value))
        yield
    except Error:
        raise
    except Exception as fault:
        message = (
            "ONNX Runtime's options hold something that graphopt cannot read from them, such as external "
            f"initializers; give those to graphopt.SessionOptions instead ({fault})"
        )
        raise Error(message, "unsupported") from fault
    finally:
        for name, value in usual.items():
            setattr(options, name, value)


def _added_initializers(options: Any, types: dict[bytes, int]) -> dict[str, Any]:
    shapes = _open(_model(*(_reading(b"Shape", name) for name in types), _IDLE), options).run(None, {})
    added = [name for name, shape in zip(types, shapes, strict=False) if shape.tolist() != [0]]
    if not added:
        return {}
    arrays = _open(_model(*(_reading(b"Identity", name, types[name]) for name in added)), options).run(
        None, {}
    )
    return {name.decode(): array for name, array in zip(added, arrays, strict=True)}


def _overridden_dimensions(options: Any, dimensions: list[tuple[bytes, bytes]]) -> dict[str, int]:
    inputs = [_input(number, *dimension) for number, dimension in enumerate(dimensions)]
    sizes = {}
    for (name, denotation), seen in zip(
        dimensions, _open(_model(*inputs, _IDLE), options).get_inputs(), strict=True
    ):
        if not isinstance(seen.shape[0], int):
            continue
        if not name:
            raise Error(
                f"the dimension {denotation.decode()} has no name, and so cannot be pinned", "unsupported"
            )
        sizes[name.decode()] = seen.shape[0]
    return sizes


def _refuse_files_in_memory(options: Any) -> None:
    """With those, ONNX Runtime opens no other file of external data."""
    place = field(_EXTERNAL_DATA, field(_KEY, b"location"), field(_VALUE, b"graphopt.data"))
    place += field(_DATA_LOCATION, _EXTERNAL)
    with tempfile.TemporaryDirectory() as folder:
        np.zeros(1, np.float32).tofile(Path(folder, "graphopt.data"))
        Path(folder, "probe.onnx").write_bytes(_model(_reading(b"Shape", b"graphopt", size=1, place=place)))
        _open(str(Path(folder, "probe.onnx")), options)


def hidden_options(options: Any, model: Model) -> tuple[dict[str, Any], dict[str, int]]:
    """The initializers and the sizes of free dimensions that were added for this model."""
    if type(options) is not getattr(sys.modules.get("onnxruntime"), "SessionOptions", None):
        raise Error(f"graphopt cannot read what a {type(options).__name__} holds", "unsupported")
    skimmed = _skim(model)
    if skimmed is None:
        return {}, {}
    with _probing(options):
        if skimmed.has_external_data:
            _refuse_files_in_memory(options)
        return (
            _added_initializers(options, skimmed.initializers),
            _overridden_dimensions(options, skimmed.dimensions),
        )


@cache
def _idle_session() -> Any:
    options = sys.modules["onnxruntime"].SessionOptions()
    options.intra_op_num_threads = 1
    return _open(_model(_IDLE), options)


def refuse_adapters(run_options: Any) -> None:
    """An active LoRA adapter feeds inputs, which a model without any then rejects."""
    try:
        _idle_session().run(None, {}, run_options)
    except Exception as fault:
        message = f"graphopt cannot read an adapter from run options; feed its weights as inputs ({fault})"
        raise Error(message, "unsupported") from fault
