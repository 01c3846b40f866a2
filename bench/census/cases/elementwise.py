"""Functions of one or two elements, casts, and random numbers."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from onnx import TensorProto, helper

from census.case import RANDOM, Case, graph, node
from census.cases.sizes import AUDIO, LOGITS, MAP, SCORES, TOKENS
from census.operands import integers, mask, normal, numbers, uniform, weights

_ON_ALL_REALS = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN
    LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu
    com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu"""
_DOMAINS = {
    **dict.fromkeys(("Acos", "Asin", "Atanh"), (-0.99, 0.99)),
    **dict.fromkeys(("Log", "Reciprocal", "Sqrt"), (0.001, 100)),
    "Acosh": (1, 100),
    "Tan": (-1.5, 1.5),
}
_OTHER_TYPES = {
    "float16": "Erf Gelu Relu Sigmoid Tanh",
    "float64": "Abs Cos Exp Floor Neg Relu Round Sigmoid Sin Tanh",
    "int32": "Abs Neg Relu",
    "int64": "Abs Neg Sign",
}
_CASTS = (
    ("float32", "float16 float64 int32 int64 uint8 bool"),
    ("float16", "float32"),
    ("float64", "float32"),
    ("int32", "float32 int64"),
    ("int64", "float32 float16 int32 bool"),
    ("uint8", "float32 int32"),
    ("bool", "float32 int64"),
)


def _unary() -> Iterator[Case]:
    for shape in (MAP, TOKENS):
        yield from (node(op, normal(*shape, scale=2)) for op in _ON_ALL_REALS.split())
        yield from (node(op, uniform(*domain, *shape)) for op, domain in _DOMAINS.items())
        yield node("Swish", normal(*shape), since=24)
        yield node("Clip", normal(*shape, scale=4), 0.0, 6.0)
        yield node("Not", mask(*shape))
        yield node("Dropout", normal(*shape))
        yield node("BitCast", normal(*shape), to=TensorProto.INT32, since=26)
        yield node("com.microsoft.BiasGelu", normal(*shape), weights(shape[-1]))
    for dtype, ops in _OTHER_TYPES.items():
        yield from (node(op, numbers(dtype, *TOKENS)) for op in ops.split())
    yield from (node(op, uniform(0.001, 100, *TOKENS, dtype="float64")) for op in ("Log", "Sqrt"))
    # The phases of an oscillator, and of rotary embeddings.
    yield from (node(op, uniform(0, 30000, *AUDIO)) for op in ("Sin", "Cos"))
    body = "s = Mul(x, alpha)  t = Sin(s)  u = Mul(t, t)  v = Div(u, alpha)  y = Add(x, v)"
    yield graph("Sin", "Snake", body, x=normal(*AUDIO), alpha=uniform(0.5, 2, 1, 32, 1))
    body = "s = Softplus(x)  t = Tanh(s)  y = Mul(x, t)"
    yield graph("Softplus", "Mish, spelled out", body, x=normal(*MAP, scale=2))
    yield node("Gelu", normal(*TOKENS), approximate="tanh")
    yield node("Clip", numbers("int64", *TOKENS), 0, 511)
    yield node("PRelu", normal(*MAP), weights(64, 1, 1))
    yield node("PRelu", normal(*AUDIO), weights(1))


def _arithmetic() -> Iterator[Case]:
    for op in ("Add", "Sub", "Mul", "Div", "Max", "Min"):
        yield node(op, normal(*MAP), normal(*MAP))
        yield node(op, normal(*TOKENS), normal(768))
        for dtype in ("int32", "int64"):
            yield node(op, numbers(dtype, *TOKENS), integers(1, 100, *TOKENS, dtype=dtype))
    for op in ("Add", "Mul", "Div"):
        yield node(op, normal(*MAP), normal(1, 64, 1, 1))
        yield node(op, normal(*TOKENS), normal(1, 128, 1))
        yield node(op, normal(*TOKENS, dtype="float64"), normal(*TOKENS, dtype="float64"))
        yield node(op, normal(*TOKENS, dtype="float16"), uniform(1, 2, *TOKENS, dtype="float16"))
    yield node("Add", normal(*SCORES), normal(1, 1, 1, 128))
    yield node("Sub", normal(1, 480, 640, 3), normal(3))  # An image's mean, channels last.
    yield node("Sub", normal(300, 1, 2), normal(1, 300, 2))  # All pairs of boxes.
    yield node("Div", normal(*SCORES), 8.0)
    yield node("Div", integers(0, 24000, *TOKENS), 80)
    for op in ("Sum", "Mean"):
        yield node(op, *[normal(*MAP)] * 3)
        yield node(op, *[normal(*TOKENS)] * 2)
    yield from (node("Pow", normal(*TOKENS), exponent) for exponent in (2.0, 3.0))
    yield from (node("Pow", uniform(0.01, 10, *MAP), exponent) for exponent in (0.5, 2.2, -1.0))
    yield node("Pow", uniform(0.01, 10, *TOKENS), normal(*TOKENS))
    yield node("Pow", 10000.0, uniform(0, 1, *TOKENS))
    yield node("Pow", normal(*TOKENS, dtype="float64"), np.float64(2))
    yield node("Pow", uniform(0.01, 10, *TOKENS, dtype="float64"), np.float64(0.3))
    yield node("Pow", numbers("int64", *TOKENS), 2)
    yield node("Mod", integers(0, 24000, *TOKENS), 80)
    yield node("Mod", numbers("int32", *MAP), integers(1, 100, *MAP, dtype="int32"))
    yield node("Mod", uniform(0, 100, *AUDIO), 1.0, fmod=1)
    yield node("Mod", normal(*TOKENS, scale=10), uniform(1, 2, *TOKENS), fmod=1)


def _logic() -> Iterator[Case]:
    for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"):
        yield node(op, normal(*MAP), normal(*MAP))
        yield node(op, normal(*LOGITS), 0.25)
        yield node(op, numbers("int64", 512, 1), numbers("int64", 1, 512))  # A mask from positions.
    for op in ("And", "Or", "Xor"):
        yield node(op, mask(*MAP), mask(*MAP))
        yield node(op, mask(4, 1, 512, 512), mask(4, 1, 1, 512))
    for dtype, shape in (("uint8", (1, 480, 640, 3)), ("int32", MAP), ("int64", TOKENS)):
        x = numbers(dtype, *shape)
        yield from (node(op, x, x) for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"))
        yield node("BitwiseNot", x)
    yield node("BitShift", numbers("uint8", 1024, 512), np.uint8(4), direction="RIGHT")
    yield node("BitShift", numbers("uint32", *TOKENS), integers(0, 8, 768, dtype="uint32"), direction="LEFT")
    yield node("Where", mask(*MAP), normal(*MAP), normal(*MAP))
    yield node("Where", mask(1, 1, 128, 128), normal(*SCORES), -10000.0)
    yield node("Where", mask(*TOKENS), numbers("int64", *TOKENS), 0)


def _casts() -> Iterator[Case]:
    for source, targets in _CASTS:
        for target in targets.split():
            x = uniform(0, 255, *MAP) if target == "uint8" else numbers(source, *MAP)
            yield node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    yield node("Cast", normal(*TOKENS), to=TensorProto.FLOAT16)
    yield node("Cast", normal(*TOKENS, dtype="float16"), to=TensorProto.FLOAT)
    for name in ("BFLOAT16", "FLOAT8E4M3FN"):  # NumPy has neither.
        body = f"narrow = Cast<to={getattr(TensorProto, name)}>(x)  y = Cast<to=1>(narrow)"
        yield graph("Cast", f"through {name.lower()}", body, x=normal(*TOKENS))
    yield node("CastLike", normal(*MAP), np.float16(0))
    yield node("CastLike", numbers("int64", *TOKENS), 0.0)


def _random() -> Iterator[Case]:
    drawing = partial(node, check=RANDOM)
    for shape in ((1, 4, 64, 64), (1, 192, 1000)):  # A diffusion model's latents, and a speech model's.
        for op in ("RandomNormal", "RandomUniform"):
            yield drawing(op, shape=list(shape))
            yield drawing(f"{op}Like", normal(*shape))
        # ONNX Runtime gives 0 with the stated probability. These have the same statistics either way.
        yield drawing("Bernoulli", uniform(0, 1, *shape))
    yield drawing("Dropout", normal(*TOKENS), 0.1, True)
    yield drawing("Multinomial", normal(*LOGITS), sample_size=16)
    yield drawing("Multinomial", normal(256, 1024))


def cases() -> list[Case]:
    return [*_unary(), *_arithmetic(), *_logic(), *_casts(), *_random()]
