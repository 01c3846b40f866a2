"""Products and look-ups whose weights have 8 bits or fewer, with floating-point results."""

from collections.abc import Iterator

from census.case import Case, node
from census.operands import Operand, constant, integers, normal, uniform, weights


def _codes(*shape: int, end: int = 256) -> Operand:
    return constant(integers(0, end, *shape, dtype="uint8"))


def _scales(*shape: int) -> Operand:
    return constant(uniform(0.002, 0.004, *shape))


def cases() -> Iterator[Case]:
    for rows in (1, 128):
        x = normal(rows, 1024)
        for bits in (4, 8):
            packed = (_codes(1024, 32, 4 * bits), _scales(1024, 32))
            yield node("com.microsoft.MatMulNBits", x, *packed, K=1024, N=1024, bits=bits, block_size=32)
        listed = (_codes(1024 * 512), _scales(1024 * 16))
        yield node("com.microsoft.MatMulBnb4", x, *listed, K=1024, N=1024, block_size=64, quant_type=1)
    for count in (16, 128):
        tokens = integers(0, 4000, 1, count)
        table = _codes(4000, 512)
        yield node("com.microsoft.GatherBlockQuantized", table, tokens, _scales(4000, 32), block_size=32)
        projection = (_codes(384, 1152, end=128), weights(1152), _scales(1), _scales(1))
        x = integers(0, 16, 1, count, 384, dtype="uint8")
        yield node("com.microsoft.QAttention", x, *projection, num_heads=12)
    for size in (128, 256):
        matrix, grid = _codes(1, size, 4 * size, end=4), (_scales(1), _codes(1, end=4))
        operands = (normal(50, 1, size), matrix, matrix, *[None] * 5, *grid, *grid)
        yield node("com.microsoft.DynamicQuantizeLSTM", *operands, hidden_size=size)
