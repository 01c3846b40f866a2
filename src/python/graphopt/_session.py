"""A compiled model, as Python sees it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from graphopt import _core
from graphopt._arrays import encode, to_array, to_input, to_output
from graphopt._core import Inspection, ModelMetadata, SessionOptions, StepReport, TensorInfo
from graphopt._errors import Error

Model = str | os.PathLike[str] | bytes
Shapes = Mapping[str, Sequence[int]]


def _by_name(shapes: Shapes | None) -> list[tuple[bytes, Sequence[int]]]:
    return [(encode(name), shape) for name, shape in (shapes or {}).items()]


def _to_python(value: _core.Tensor | list[_core.Tensor] | None) -> Any:
    if isinstance(value, list):
        return [to_array(tensor) for tensor in value]
    return None if value is None else to_array(value)


class Session:
    """Many threads may use it at once; it holds the GIL neither while it loads nor while it runs."""

    def __init__(self, model: Model, options: SessionOptions | None = None, **settings: Any) -> None:
        """`model` is a path or ONNX's bytes. `settings` overrule the options' attributes of their names."""
        options = SessionOptions() if options is None else options.copy()
        for name, value in settings.items():
            if not isinstance(getattr(SessionOptions, name, None), property):
                raise Error(f"unknown option {name!r}", "invalid argument")
            setattr(options, name, value)
        if isinstance(model, bytes | bytearray | memoryview):
            self._session = _core.Session.from_memory(bytes(model), options)
        else:
            self._session = _core.Session.open(model, options)

        self.inputs: Sequence[TensorInfo] = tuple(self._session.inputs)
        self.overridable_inputs: Sequence[TensorInfo] = tuple(self._session.overridable_inputs)
        self.outputs: Sequence[TensorInfo] = tuple(self._session.outputs)
        self.metadata: ModelMetadata = self._session.metadata
        self.warnings: Sequence[str] = tuple(self._session.warnings)
        self.threads: int = self._session.threads
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=2)

        self._types = {info.name: info.onnx_type for info in (*self.inputs, *self.overridable_inputs)}
        self._sequences = {info.name for info in self.inputs if info.is_sequence}
        self._has_containers = any(
            info.is_sequence or info.is_optional for info in (*self.inputs, *self.outputs)
        )

    @property
    def options(self) -> SessionOptions:
        """A copy of those in effect, with a compiled file's filled in."""
        return self._session.options

    def run(
        self, inputs: Mapping[str, Any], outputs: Sequence[Any] | None = None, *, timeout: float | None = None
    ) -> list[Any]:
        """Returns NumPy arrays in the model's order: a list for a sequence, None for an empty optional.

        An input is a NumPy array or has `__dlpack__`, and is not copied if it is contiguous. `outputs` are
        arrays to write into and return; a None among them gets a new one. A run that takes more than
        `timeout` seconds is cancelled.
        """
        if outputs is not None:
            return self._run_into(inputs, outputs, timeout)
        if not self._has_containers:
            return [to_array(tensor) for tensor in self._session.run(self._tensors(inputs), [], timeout)]
        values = [(encode(name), self._value(name, value)) for name, value in inputs.items()]
        return [_to_python(value) for value in self._session.run_values(values, timeout)]

    def prepare(self, shapes: Shapes) -> None:
        """Compiles for these input shapes now, so that their first run does not."""
        self._session.prepare(_by_name(shapes))

    def inspect(self, shapes: Shapes | None = None) -> Inspection:
        """What each pass did, and the steps that a run takes."""
        return self._session.inspect(_by_name(shapes))

    def profile(self, inputs: Mapping[str, Any], runs: int = 20) -> list[StepReport]:
        """Each step with its median time."""
        return self._session.profile(self._tensors(inputs), runs)

    def _run_into(
        self, inputs: Mapping[str, Any], outputs: Sequence[Any], timeout: float | None
    ) -> list[Any]:
        if len(outputs) != len(self.outputs):
            message = f"{len(outputs)} outputs are given, but the model has {len(self.outputs)}"
            raise Error(message, "invalid argument")
        places = [
            _core.Tensor() if given is None else to_output(info.name, given)
            for info, given in zip(self.outputs, outputs, strict=True)
        ]
        results = self._session.run(self._tensors(inputs), places, timeout)
        return [
            to_array(new) if given is None else given for given, new in zip(outputs, results, strict=True)
        ]

    def _tensors(self, inputs: Mapping[str, Any]) -> list[tuple[bytes, _core.Tensor]]:
        return [
            (encode(name), to_input(name, value, self._types.get(name))) for name, value in inputs.items()
        ]

    def _value(self, name: str, value: Any) -> _core.Tensor | list[_core.Tensor] | None:
        if name in self._sequences and isinstance(value, list | tuple):
            return [to_input(name, item, self._types[name]) for item in value]
        return None if value is None else to_input(name, value, self._types.get(name))
