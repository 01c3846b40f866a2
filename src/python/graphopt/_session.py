"""A compiled model, as Python sees it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphopt import _core
from graphopt._arrays import encode, is_numpys_own, to_map
from graphopt._core import Inspection, ModelMetadata, StepReport, TensorInfo
from graphopt._errors import Error
from graphopt._exchange import Exchange
from graphopt._ort.options import Requests, SessionOptions
from graphopt._packages import package_folders
from graphopt._state import State

Model = str | os.PathLike[str] | bytes
Shapes = Mapping[str, Sequence[int]]


def _by_name(shapes: Shapes | None) -> list[tuple[bytes, Sequence[int]]]:
    return [(encode(name), shape) for name, shape in (shapes or {}).items()]


def _is_container(info: TensorInfo) -> bool:
    return info.is_sequence or info.is_optional or info.onnx_key_type != 0


class Session:
    """Many threads may use it at once; it holds the GIL neither while it loads nor while it runs."""

    def __init__(self, model: Model, options: SessionOptions | None = None, **settings: Any) -> None:
        """`model` is a path or ONNX's bytes. `settings` overrule the options' attributes of their names."""
        options = SessionOptions() if options is None else options.copy()
        if options._requests != Requests():
            raise Error(f"only an InferenceSession carries out {options._requests}", "invalid argument")
        for name, value in settings.items():
            if not isinstance(getattr(_core.SessionOptions, name, None), property):
                raise Error(f"unknown option {name!r}", "invalid argument")
            setattr(options, name, value)
        _core.set_package_folders(package_folders())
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
        self.device: str = self._session.device
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=2)

        self._types = {info.name: info.onnx_type for info in (*self.inputs, *self.overridable_inputs)}
        self._containers = {info.name: info for info in self.inputs if _is_container(info)}
        self._gives_containers = any(map(_is_container, self.outputs))
        self._is_usual = not self._containers and all(
            info.is_sequence and info.onnx_key_type if _is_container(info) else is_numpys_own(info.onnx_type)
            for info in self.outputs
        )

    @property
    def options(self) -> SessionOptions:
        """A copy of those in effect, with a compiled file's filled in."""
        return SessionOptions(self._session.options)

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Sequence[Any] | None = None,
        *,
        state: State | None = None,
        timeout: float | None = None,
        stream: Any = None,
        outputs_on_device: bool = False,
        _cancel: _core.Cancellation | None = None,
    ) -> list[Any]:
        """Returns NumPy arrays in the model's order: a list for a sequence, a dict for a map.

        An input is a NumPy array or has `__dlpack__`, and is not copied if it is contiguous. On a GPU it must
        be. `outputs` are arrays to write into and return; a None among them gets a new one. A run that takes
        more than `timeout` seconds is cancelled, and Ctrl-C stops one in the main thread.

        A `state` gives its inputs and takes its outputs, for which the list has None.

        With `outputs_on_device`, a GPU's new outputs are DeviceTensors. `stream` is a CUDA stream's handle,
        or has `__cuda_stream__`. The run is ordered in that stream, and may return before it is complete.
        """
        if outputs is None and stream is None and state is None and not outputs_on_device:
            results = self._run_usual(inputs, timeout, _cancel)
            if results is not None:
                return results
        exchange = Exchange(self._session, stream)
        options = (timeout, _cancel, exchange.handle, outputs_on_device)
        if state is not None:
            if outputs is not None:
                raise Error("a run with a state makes its own outputs", "invalid argument")
            rest = self._session.run_state(self._tensors(exchange, inputs), state.handle, *options)
            return [None if tensor is None else exchange.result(tensor) for tensor in rest]
        if outputs is None and (self._containers or self._gives_containers):
            values = [(encode(name), self._value(exchange, name, value)) for name, value in inputs.items()]
            return [exchange.result(value) for value in self._session.run_values(values, *options)]
        if outputs is None:
            return list(
                map(exchange.result, self._session.run(self._tensors(exchange, inputs), [], *options))
            )
        if len(outputs) != len(self.outputs):
            message = f"{len(outputs)} outputs are given, but the model has {len(self.outputs)}"
            raise Error(message, "invalid argument")
        places = [
            exchange.output(info.name, given) for info, given in zip(self.outputs, outputs, strict=True)
        ]
        written = self._session.run(self._tensors(exchange, inputs), places, *options)
        return list(map(exchange.result, written, outputs))

    def _run_usual(
        self, inputs: Mapping[str, Any], timeout: float | None, cancel: _core.Cancellation | None
    ) -> list[Any] | None:
        """None, with nothing run, unless no input or output needs Python's help."""
        if not self._is_usual or type(inputs) is not dict:
            return None
        return self._session.run_arrays(inputs, np.ndarray, self._gives_containers, timeout, cancel)

    def make_state(self, links: Mapping[str, str] | None = None) -> State:
        """`links` maps outputs to the next run's inputs; by default, each `present` to its `past`."""
        pairs = [(encode(output), encode(name)) for output, name in (links or {}).items()]
        return State(self._session.make_state(pairs), self._session, self._types)

    def to_device(self, array: Any) -> Any:
        """A copy on the session's device: a DeviceTensor, or without a GPU a NumPy array."""
        exchange = Exchange(self._session)
        return exchange.result(self._session.to_device(exchange.input("array", array, None)))

    def prepare(self, shapes: Shapes) -> None:
        """Compiles for these input shapes now, so that their first run does not."""
        self._session.prepare(_by_name(shapes))

    def inspect(self, shapes: Shapes | None = None) -> Inspection:
        """What each pass did, and the steps that a run takes."""
        return self._session.inspect(_by_name(shapes))

    def profile(self, inputs: Mapping[str, Any], runs: int = 20) -> list[StepReport]:
        """Each step with its median time."""
        return self._session.profile(self._tensors(Exchange(self._session), inputs), runs)

    def _tensors(self, exchange: Exchange, inputs: Mapping[str, Any]) -> list[tuple[bytes, _core.Tensor]]:
        return [
            (encode(name), exchange.input(name, value, self._types.get(name)))
            for name, value in inputs.items()
        ]

    def _value(self, exchange: Exchange, name: str, value: Any) -> Any:
        info = self._containers.get(name)
        if info is not None and info.onnx_key_type:
            value = (
                value[0] if isinstance(value, list) and len(value) == 1 else value
            )  # As ONNX Runtime allows.
            if isinstance(value, Mapping):
                return to_map(name, value, info.onnx_key_type, info.onnx_type)
        if info is not None and info.is_sequence and isinstance(value, list | tuple):
            return [exchange.input(name, item, info.onnx_type) for item in value]
        return None if value is None else exchange.input(name, value, self._types.get(name))
