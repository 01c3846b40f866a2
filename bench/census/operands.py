"""A case's tensors. They are described here, and drawn only when the case runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tensor = NDArray[Any]
Shape = tuple[int, ...]
Draw = Callable[[np.random.Generator], ArrayLike]


@dataclass(frozen=True)
class Operand:
    label: str
    draw: Callable[[np.random.Generator], Tensor]
    is_constant: bool = False


def drawn(shape: Shape, dtype: str, draw: Draw, remark: str = "") -> Operand:
    label = f"{dtype}[{','.join(map(str, shape))}]{remark and ' '}{remark}"
    stored = object if dtype == "string" else dtype
    return Operand(label, lambda random: np.array(draw(random), stored, order="C").reshape(shape))


def normal(*shape: int, dtype: str = "float32", scale: float = 1) -> Operand:
    return drawn(shape, dtype, lambda random: scale * random.standard_normal(shape, np.float32))


def uniform(low: float, high: float, *shape: int, dtype: str = "float32") -> Operand:
    return drawn(shape, dtype, lambda random: random.uniform(low, high, shape), f"in {low:g}..{high:g}")


def integers(low: int, end: int, *shape: int, dtype: str = "int64") -> Operand:
    return drawn(shape, dtype, lambda random: random.integers(low, end, shape), f"in {low}..{end - 1}")


def numbers(dtype: str, *shape: int) -> Operand:
    """Of both signs where the type has them."""
    if dtype == "bool":
        return mask(*shape)
    if dtype.startswith("float"):
        return normal(*shape, dtype=dtype)
    low, end = {"uint8": (0, 256), "int8": (-128, 128)}.get(dtype, (0 if dtype[0] == "u" else -1000, 1000))
    return drawn(shape, dtype, lambda random: random.integers(low, end, shape))


def mask(*shape: int, share: float = 0.5) -> Operand:
    return drawn(shape, "bool", lambda random: random.random(shape, np.float32) < share, f"{share:.0%} true")


def distinct(end: int, *shape: int, axis: int = -1) -> Operand:
    """Indices that do not repeat along the axis, as a scatter without a reduction needs."""
    whole = list(shape)
    whole[axis] = end
    return drawn(
        shape, "int64", lambda random: random.random(whole).argsort(axis).take(range(shape[axis]), axis)
    )


def constant(operand: Operand) -> Operand:
    return replace(operand, label=f"constant {operand.label}", is_constant=True)


def weights(*shape: int, dtype: str = "float32") -> Operand:
    if dtype == "int8":  # Seven bits, with which the oracle does not saturate on processors without VNNI.
        return constant(drawn(shape, dtype, lambda random: random.integers(-64, 64, shape)))
    if dtype == "uint8":
        return constant(numbers(dtype, *shape))
    return constant(normal(*shape, dtype=dtype, scale=math.prod(shape[1:]) ** -0.5))


def literal(value: Any) -> Operand:
    """A constant. Python's numbers become int64 and float32."""
    tensor = np.array(value)
    is_typed = isinstance(value, np.generic | np.ndarray)
    if tensor.dtype.kind == "f" and not is_typed:
        tensor = tensor.astype(np.float32)
    text = np.array2string(tensor, separator=",", formatter={"all": str})
    return Operand(f"{tensor.dtype} {text}" if is_typed else text, lambda _: tensor, is_constant=True)


def fed(value: Any) -> Operand:
    """The same as an input, which no engine can fold."""
    operand = literal(value)
    return replace(operand, label=f"fed {operand.label}", is_constant=False)
