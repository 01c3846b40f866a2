"""How one call's arrays reach the library and come back, on the host or on a GPU."""

from typing import Any

import numpy as np

from graphopt import _core, _streams
from graphopt._arrays import from_map, to_array, to_input, to_output
from graphopt._device_tensor import DeviceTensor
from graphopt._errors import Error

_DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13


def _cuda_place(value: Any) -> tuple[int, int] | None:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    try:
        kind, index = value.__dlpack_device__()
    except ValueError:  # PyTorch's answer for a device that DLPack lacks.
        return None
    return (kind, index) if kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED) else None


class Exchange:
    """Arrays on a GPU are made ready in `stream`, or else in the default stream, which runs follow."""

    def __init__(self, session: _core.Session, stream: Any = None) -> None:
        if stream is not None and not session.device.startswith("cuda"):
            raise Error(
                f"a CUDA stream is given, but the session runs on {session.device}", "invalid argument"
            )
        self._session = session
        self._stream = stream
        self.handle = 0 if stream is None else _streams.handle_of(stream)

    def input(self, name: str, value: Any, element: int | None) -> _core.Tensor:
        """`element` is the type that the model wants, if it has such an input."""
        return self._from_gpu(name, value, is_written=False) or to_input(name, value, element)

    def output(self, name: str, value: Any) -> _core.Tensor:
        if value is None:
            return _core.Tensor()
        return self._from_gpu(name, value, is_written=True) or to_output(name, value)

    def result(self, value: _core.Tensor | _core.Map | list[_core.Tensor] | None, given: Any = None) -> Any:
        """`given` is the caller's buffer, if the run wrote into one."""
        if isinstance(given, DeviceTensor):
            given._writer = self._stream
        if given is not None or value is None:
            return given
        if isinstance(value, _core.Map):
            return from_map(value)
        if isinstance(value, list):
            return [self.result(tensor) for tensor in value]
        return to_array(value) if value.is_on_host else DeviceTensor(value, self._session, self._stream)

    def _from_gpu(self, name: str, value: Any, is_written: bool) -> _core.Tensor | None:
        if isinstance(value, DeviceTensor):
            return value._ready_in(self._stream)
        place = _cuda_place(value)
        if place is None:
            return None
        try:
            return self._from_dlpack(value, *place, is_written)
        except (BufferError, RuntimeError, TypeError, ValueError) as fault:
            role, code = ("buffer for", "invalid argument") if is_written else ("input", "invalid input")
            raise Error(f"the {role} {name!r} cannot be used: {fault}", code) from fault

    def _from_dlpack(self, value: Any, kind: int, index: int, is_written: bool) -> _core.Tensor:
        # Before the producer is given a stream of another GPU.
        backend, _, gpu = self._session.device.partition(":")
        if backend != "cuda" or (kind == _DLPACK_CUDA and index != int(gpu)):
            raise BufferError(f"it is on cuda:{index}, but the session runs on {self._session.device}")
        stream = self.handle or _streams.LEGACY
        try:
            capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # From before DLPack 1.0.
            capsule = value.__dlpack__(stream=stream)
        return _core.Tensor.from_cuda_capsule(capsule, int(gpu), is_written)
