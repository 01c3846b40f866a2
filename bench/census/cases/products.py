"""Matrix products, convolutions and Fourier transforms."""

from collections.abc import Iterator
from functools import partial

from census.case import BY_ONNX, Case, Keywords, node
from census.operands import fed, normal, numbers, uniform, weights

_MAP = (1, 64, 40, 40)
_SAME: Keywords = {"pads": [1] * 4}


def _matmuls() -> Iterator[Case]:
    x, w, heads = normal(128, 384), weights(384, 384), normal(12, 128, 64)
    yield node("MatMul", normal(1, 128, 768), weights(768, 768))
    yield node("MatMul", normal(1, 768), weights(768, 2048))
    yield node("MatMul", heads, normal(12, 64, 128))
    yield node("MatMul", normal(12, 1, 64), normal(12, 64, 1024))
    yield node("MatMul", normal(4096, 4, 4), normal(4096, 4, 1))  # Skinning.
    yield node("MatMul", normal(1024, 512), normal(512))
    yield node("MatMul", weights(80, 201), normal(1, 201, 1000))  # Mel filters.
    for dtype in ("float16", "float64"):
        yield node("MatMul", normal(128, 384, dtype=dtype), weights(384, 384, dtype=dtype))
    yield from (node("MatMul", numbers(t, 64, 128), numbers(t, 128, 64)) for t in ("int32", "int64"))
    yield node("Gemm", normal(1, 1280), weights(1000, 1280), weights(1000), transB=1)
    yield node("Gemm", x, w, weights(384))
    yield node("Gemm", x, w, x, alpha=0.5, beta=2.0)
    yield node("Gemm", x, w, normal(128, 1), beta=0.5)
    yield node("Gemm", normal(384, 128), normal(384, 384), transA=1)
    yield node("Gemm", *(normal(*shape, dtype="float64") for shape in ((128, 256), (256, 256), (256,))))
    yield node("com.microsoft.FusedGemm", x, w, weights(384), activation="Relu")
    yield node("com.microsoft.FusedGemm", normal(1, 1024), weights(1024, 1024), activation="Tanh")
    yield node("com.microsoft.FusedMatMul", heads, heads, alpha=0.125, transB=1)
    yield node("com.microsoft.FusedMatMul", x, w, alpha=0.5)
    yield node("Det", normal(4096, 3, 3))
    yield node("Det", uniform(-0.5, 0.5, 16, 32, 32))


def _einsums() -> Iterator[Case]:
    for equation, *operands in (
        ("bhqd,bhkd->bhqk", normal(1, 12, 128, 64), normal(1, 12, 128, 64)),
        ("bqc,bchw->bqhw", normal(1, 100, 128), normal(1, 128, 48, 48)),
        ("bhwc,hkc->bhwk", normal(12, 14, 14, 64), normal(14, 14, 64)),
        ("...d,de->...e", normal(2, 64, 384), weights(384, 384)),
        ("abc,cd,def->abd", normal(4, 16, 64), weights(64, 64), weights(64, 8, 8)),
        ("bi,oij,bj->bo", normal(64, 64), weights(32, 64, 64), normal(64, 64)),
        ("ij,jk,kl,lm->im", normal(16, 32), weights(32, 4), weights(4, 32), weights(32, 16)),
        ("i,j->ij", normal(2048), normal(64)),
        ("bnd,bnd->bn", normal(8, 128, 256), normal(8, 128, 256)),
        ("bii->bi", normal(64, 64, 64)),
        ("nchw->nc", normal(*_MAP)),
    ):
        yield node("Einsum", *operands, equation=str(equation))


def _convolutions() -> Iterator[Case]:
    x, w, bias = normal(*_MAP), weights(64, 64, 3, 3), weights(64)
    yield node("Conv", x, w, bias, **_SAME)
    yield node("Conv", x, w, dilations=[2, 2], pads=[2] * 4)
    yield node("Conv", x, normal(64, 64, 3, 3), **_SAME)
    yield node("Conv", x, weights(64, 8, 3, 3), group=8, **_SAME)
    yield node("Conv", normal(1, 256, 14, 14), weights(1024, 256, 1, 1))
    yield node("Conv", normal(1, 3, 224, 224), weights(32, 3, 3, 3), strides=[2, 2], **_SAME)
    yield node("Conv", normal(1, 3, 224, 224), weights(192, 3, 16, 16), strides=[16, 16])
    yield node("Conv", normal(1, 144, 56, 56), weights(144, 1, 3, 3), group=144, **_SAME)
    yield node("Conv", normal(1, 384, 14, 14), weights(384, 1, 7, 7), group=384, pads=[3] * 4)
    yield node("Conv", normal(1, 64, 2000), weights(64, 64, 7), dilations=[3], pads=[9, 9])
    yield node("Conv", normal(1, 256, 500), weights(256, 1, 31), group=256, pads=[15, 15])
    yield node("Conv", normal(1, 16, 8, 28, 28), weights(32, 16, 3, 3, 3), pads=[1] * 6)
    yield node("Conv", normal(*_MAP, dtype="float16"), weights(64, 64, 3, 3, dtype="float16"), **_SAME)
    yield node("com.microsoft.FusedConv", x, w, bias, activation="Relu", **_SAME)
    yield node("com.microsoft.FusedConv", x, weights(64, 64, 1, 1), bias, x, activation="Relu")

    double = partial(node, "ConvTranspose", strides=[2, 2])
    yield double(x, weights(64, 32, 2, 2), weights(32))
    yield double(x, weights(64, 32, 4, 4), **_SAME)
    yield double(x, normal(64, 32, 3, 3), output_padding=[1, 1], **_SAME)
    yield double(x, weights(64, 8, 4, 4), group=4, **_SAME)
    yield double(x, weights(64, 1, 4, 4), group=64, **_SAME)
    yield double(x, weights(64, 32, 3, 3), output_shape=[80, 80])
    yield node("ConvTranspose", normal(1, 128, 200), weights(128, 64, 16), strides=[8], pads=[4, 4])
    yield node("ConvTranspose", normal(1, 32, 8, 16, 16), weights(32, 16, 2, 2, 2), strides=[2, 2, 2])

    deform = partial(node, "DeformConv", since=22, **_SAME)
    yield deform(x, w, normal(1, 18, 40, 40), bias, uniform(0, 1, 1, 9, 40, 40))
    yield deform(normal(1, 128, 20, 20), weights(128, 128, 3, 3), normal(1, 72, 20, 20), offset_group=4)
    for length in (1, 256):
        operands = (normal(1, 1024, length), weights(1024, 1, 4), weights(1024), normal(1, 1024, 3))
        yield node("CausalConvWithState", *operands, activation="silu", outputs=2, since=27)


def _signals() -> Iterator[Case]:
    # ONNX Runtime's transforms lose digits, most where the length is no power of two.
    transform = partial(node, "DFT", check=BY_ONNX)
    yield transform(normal(100, 512, 1), onesided=1)
    yield transform(normal(100, 400, 1), onesided=1)
    yield transform(normal(64, 1024, 2), inverse=1)
    yield transform(normal(8, 64, 64, 2), None, 1)
    yield node("STFT", normal(1, 16000, 1), 160, weights(400), check=BY_ONNX)
    yield node("STFT", normal(2, 22050, 1), 256, weights(1024), check=BY_ONNX)
    for op in ("BlackmanWindow", "HammingWindow", "HannWindow"):
        yield from (node(op, fed(size)) for size in (400, 4096))
    for bins, length in ((80, 400), (128, 2048)):
        yield node("MelWeightMatrix", fed(bins), length, 16000, 0.0, 8000.0)


def cases() -> list[Case]:
    return [*_matmuls(), *_einsums(), *_convolutions(), *_signals()]
