"""What SessionOptions needs of Python: its arrays, and lists and dicts whose changes reach it."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from graphopt import _core
from graphopt._arrays import encode, to_array, to_input


def _writing_back(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = method(self, *arguments, **keywords)
        self.assign(self)
        return result

    return change


def _attached_type(base: Any, changes: str) -> Any:
    methods = {name: _writing_back(getattr(base, name)) for name in changes.split()}
    # A copy or a pickle is a plain one.
    return type(base.__name__, (base,), {**methods, "__reduce_ex__": lambda self, _: (base, (base(self),))})


_ATTACHED = {
    list: _attached_type(
        list, "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove reverse sort"
    ),
    dict: _attached_type(dict, "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update"),
}


def attach(value: Any, options: _core.SessionOptions, name: str) -> Any:
    """For a list or a table, a copy that assigns itself to the option whenever it changes."""
    if not isinstance(value, tuple | Mapping):
        return value
    attached = _ATTACHED[list if isinstance(value, tuple) else dict](value)
    attached.assign = lambda changed: setattr(options, name, changed)
    return attached


def to_plain(value: Any) -> Any:
    """An option's value as bool, int, float, bytes, list and dict."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float):
        return value
    if isinstance(value, str | bytes | os.PathLike):
        return encode(value) if isinstance(value, str) else os.fsencode(value)
    if isinstance(value, Mapping):
        return {encode(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [to_plain(item) for item in value]
    raise TypeError(f"no option takes a {type(value).__name__}")


def to_tensors(arrays: Mapping[str, Any]) -> list[tuple[bytes, _core.Tensor]]:
    """ONNX Runtime's OrtValues count as arrays."""
    return [
        (encode(name), to_input(name, value.numpy() if hasattr(value, "is_tensor") else value, None))
        for name, value in arrays.items()
    ]


def to_arrays(tensors: list[tuple[str, _core.Tensor]]) -> dict[str, Any]:
    arrays = {name: to_array(tensor) for name, tensor in tensors}
    for array in arrays.values():
        array.flags.writeable = False  # It is a copy.
    return arrays
