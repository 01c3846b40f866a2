"""OrtValue and IOBinding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphopt import _core
from graphopt._arrays import Array, dtype_of, element_of, to_array
from graphopt._device_tensor import DeviceTensor
from graphopt._errors import Error
from graphopt._exchange import Exchange
from graphopt._ort import errors, providers
from graphopt._session import Session

_TYPE_NAMES = {"float32": "float", "float64": "double"}
_DLPACK_CPU = 1


def type_name(element: int) -> str:
    name = _core.type_name(element)
    return _TYPE_NAMES.get(name, name)


def _gpu_of(device_type: str, device_id: int) -> int | None:
    if device_type not in ("cpu", "cuda", "gpu"):
        raise errors.refusal(f"device {device_type!r}", "there are cpu and cuda")
    return None if device_type == "cpu" else device_id


def _at_address(address: int, element_type: Any, shape: Sequence[int], gpu: int | None) -> Any:
    tensor = _core.Tensor.at_address(address, element_of(element_type), shape, -1 if gpu is None else gpu)
    return (
        to_array(tensor) if gpu is None else DeviceTensor(tensor, providers.copier(gpu, tensor.type)._session)
    )


class OrtValue:
    """A NumPy array, a DeviceTensor, or anything else that a run takes or gives."""

    def __init__(self, value: Any, owner: Any = None) -> None:
        self._value = value
        self._owner = owner

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        """On the CPU it shares the memory of a contiguous array."""
        array, gpu = np.asarray(numpy_obj, order="C"), _gpu_of(device_type, device_id)
        return cls(array if gpu is None else providers.copier(gpu, element_of(array.dtype)).to_device(array))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> "OrtValue":
        return cls(data.view(dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(
            np.zeros(shape, dtype_of(element_of(element_type))), device_type, device_id
        )

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        kind, gpu = data.__dlpack_device__()
        if kind == _DLPACK_CPU:
            return cls(np.from_dlpack(data))
        session = providers.copier(gpu, 1)._session
        return cls(DeviceTensor(Exchange(session).input("data", data, None), session), data)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self._tensor().__dlpack__(**keywords)

    def __dlpack_device__(self) -> Any:
        return self._tensor().__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def _tensor(self) -> Any:
        if not self.is_tensor():
            raise errors.InvalidArgument("the OrtValue holds no tensor", "invalid argument")
        return self._value

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray | DeviceTensor)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and not any(isinstance(item, dict) for item in self._value)

    def device_name(self) -> str:
        return self._value.device.partition(":")[0] if isinstance(self._value, DeviceTensor) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def element_type(self) -> int:
        return element_of(self._tensor().dtype)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._value:
            return f"seq({OrtValue(self._value[0]).data_type()})"
        return f"tensor({type_name(self.element_type())})"

    def tensor_size_in_bytes(self) -> int:
        return (int(np.prod(self.shape())) * _core.bit_width(self.element_type()) + 7) // 8

    def data_ptr(self) -> int:
        tensor = self._tensor()
        return tensor._ready_in(None).address if isinstance(tensor, DeviceTensor) else tensor.ctypes.data

    def numpy(self) -> Array:
        tensor = self._tensor()
        return tensor.numpy() if isinstance(tensor, DeviceTensor) else tensor

    def update_inplace(self, data: "Array | OrtValue") -> None:
        source, target = unwrapped(data), self._tensor()
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            message = f"{source.dtype}{list(source.shape)} cannot replace {target.dtype}{list(target.shape)}"
            raise errors.InvalidArgument(message, "invalid argument")
        if isinstance(target, DeviceTensor):
            providers.copier(target.__dlpack_device__()[1], self.element_type()).run({"x": source}, [target])
        else:
            target[...] = OrtValue(source).numpy()


def unwrapped(value: Any) -> Any:
    """ONNX Runtime's own OrtValues are taken too."""
    if isinstance(value, OrtValue):
        return value._value
    return value.numpy() if hasattr(value, "is_sparse_tensor") else value


class IOBinding:
    def __init__(self, session: Any) -> None:
        self._session: Session = session._runner
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | int | None] = {}  # A buffer, or the GPU for a new one.
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = _at_address(buffer_ptr, element_type, shape, _gpu_of(device_type, device_id))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        gpu = _gpu_of(device_type, device_id)
        if buffer_ptr is None:
            self._bind(name, gpu)
        elif element_type is None or shape is None:
            raise errors.InvalidArgument("a buffer_ptr needs an element_type and a shape", "invalid argument")
        else:
            self._bind(name, OrtValue(_at_address(buffer_ptr, element_type, shape, gpu)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind(name, ortvalue)

    def _bind(self, name: str, place: OrtValue | int | None) -> None:
        names = [info.name for info in self._session.outputs]
        if name not in names:
            raise errors.InvalidArgument(
                f"the model has no output {name!r}; it has {names}", "invalid argument"
            )
        self._outputs[name] = place
        self._results[name] = place if isinstance(place, OrtValue) else OrtValue(None)

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """A run waits for CUDA's default streams by itself."""

    def synchronize_outputs(self) -> None:
        """A run returns when its outputs are complete."""

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value.numpy().copy() if value.is_tensor() else value._value for value in self.get_outputs()]

    def _run(self, cancel: _core.Cancellation | None) -> None:
        if not self._outputs:
            raise Error("no output is bound", "invalid argument")
        places = [self._outputs.get(info.name) for info in self._session.outputs]
        buffers = [place._value if isinstance(place, OrtValue) else None for place in places]
        results = self._session.run(
            {name: unwrapped(value) for name, value in self._inputs.items()},
            buffers if any(buffer is not None for buffer in buffers) else None,
            outputs_on_device=any(isinstance(place, int) for place in places),
            _cancel=cancel,
        )
        for info, place, result in zip(self._session.outputs, places, results, strict=True):
            if info.name not in self._outputs or isinstance(place, OrtValue):
                continue
            if place is None and isinstance(result, DeviceTensor):
                self._results[info.name] = OrtValue(result.numpy())
            elif place is not None and isinstance(result, np.ndarray):
                self._results[info.name] = OrtValue.ortvalue_from_numpy(result, "cuda", place)
            else:
                self._results[info.name] = OrtValue(result)
