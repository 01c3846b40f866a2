"""Between arrays and the library's tensors. Only strings and types of less than a byte are copied."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphopt import _core
from graphopt._errors import Error

Array = NDArray[Any]

# By the numbers of ONNX's TensorProto.DataType. NumPy knows the others by the library's names.
_STRING = 8
_ML_DTYPES = {
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
}
_NUMPY_VALUES = (np.ndarray, np.generic)
_TYPES_BY_NAME = {name: number for number, name in _ML_DTYPES.items()}


def encode(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def is_numpys_own(element: int) -> bool:
    return element not in _ML_DTYPES


@cache
def dtype_of(element: int) -> np.dtype[Any]:
    if element not in _ML_DTYPES:
        return np.dtype(object if element == _STRING else _core.type_name(element))
    try:
        import ml_dtypes
    except ImportError:
        raise Error(f"NumPy has no {_ML_DTYPES[element]}; install ml_dtypes", "unsupported") from None
    return np.dtype(getattr(ml_dtypes, _ML_DTYPES[element]))


def _pack(codes: Array, width: int) -> Array:
    bits = np.unpackbits(codes[:, None], axis=1, count=width, bitorder="little")
    return np.packbits(bits, bitorder="little")


def _unpack(packed: Array, width: int, count: int) -> Array:
    bits = np.unpackbits(packed, count=count * width, bitorder="little").reshape(count, width)
    return np.packbits(bits, axis=1, bitorder="little").reshape(count)


def _from_numpy(array: Array) -> _core.Tensor:
    if array.dtype.kind in "OSUT":
        items = array.ravel().tolist()
        if not all(isinstance(item, str | bytes) for item in items):
            raise TypeError("an array of objects must hold strings")
        return _core.Tensor.from_strings([encode(item) for item in items], array.shape)
    if not (array.flags.c_contiguous and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    if array.dtype.isbuiltin != 2:  # That marks the types of other packages.
        return _core.Tensor.read(array)
    element = _TYPES_BY_NAME.get(array.dtype.name)
    if element is None:
        raise TypeError("ONNX has no such type")
    codes, width = array.reshape(-1).view(np.uint8), _core.bit_width(element)
    return _core.Tensor.read(codes if width >= 8 else _pack(codes, width)).reinterpret(element, array.shape)


def _describe(value: object) -> str:
    facts = [f"{name} {getattr(value, name)}" for name in ("dtype", "device") if hasattr(value, name)]
    return f"{type(value).__name__} ({', '.join(facts)})" if facts else type(value).__name__


def _from_literal(value: Any, element: int) -> Array:
    """Python's numbers take the model's type, if they are of its kind."""
    guessed, wanted = np.asarray(value), dtype_of(element)
    if guessed.size == 0 or element == _STRING:
        return guessed.astype(wanted)
    if guessed.dtype.kind not in ("b" if wanted.kind == "b" else "biu" if wanted.kind in "iu" else "biufc"):
        return guessed
    return np.array(value, wanted)


def to_input(name: str, value: Any, element: int | None) -> _core.Tensor:
    """`element` is the type that the model wants, if it has such an input."""
    try:
        if isinstance(value, _NUMPY_VALUES):
            return _from_numpy(np.asarray(value))
        if hasattr(value, "__dlpack__"):
            return _core.Tensor.read(value)
        return _from_numpy(np.asarray(value) if element is None else _from_literal(value, element))
    except (TypeError, ValueError, OverflowError, BufferError) as fault:
        message = (
            f"the input {name!r} must be an array of one of ONNX's types on the CPU, not {_describe(value)}"
        )
        raise Error(message, "invalid input") from fault


def to_map(name: str, value: Mapping[Any, Any], key: int, element: int) -> _core.Map:
    return _core.Map(to_input(name, list(value), key), to_input(name, list(value.values()), element))


def from_map(value: _core.Map) -> dict[Any, Any] | list[dict[Any, float]]:
    if len(value.values.shape) == 2:
        return value.to_dicts()
    return dict(zip(to_array(value.keys).tolist(), to_array(value.values).tolist(), strict=True))


def element_of(dtype: Any) -> int:
    """ONNX's number for a NumPy type, or that number itself."""
    return dtype if isinstance(dtype, int) else _from_numpy(np.empty(0, dtype)).type


def to_output(name: str, value: Any) -> _core.Tensor:
    element = _TYPES_BY_NAME.get(value.dtype.name) if isinstance(value, np.ndarray) else None
    try:
        if element is not None and _core.bit_width(element) >= 8:
            same_size = value.view(f"u{value.itemsize}")
            return _core.Tensor.write(same_size).reinterpret(element, value.shape)
        return _core.Tensor.write(value)
    except TypeError as fault:
        message = f"the buffer for {name!r} must be a writable, contiguous array of whole bytes on the CPU"
        raise Error(message, "invalid argument") from fault


def to_array(tensor: _core.Tensor) -> Array:
    element = tensor.type
    if element == _STRING:
        return np.array(tensor.strings(), object).reshape(tensor.shape)
    codes, width = tensor.bytes(), _core.bit_width(element)
    if width < 8:
        codes = _unpack(codes, width, math.prod(tensor.shape))
    return np.ndarray(tensor.shape, dtype_of(element), codes)
