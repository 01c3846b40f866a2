"""Ops whose function bodies in ONNX lose digits or refuse valid inputs, by the specification's prose."""

import numpy as np

from cases import RANDOM, Case, reals


def group_normalization():
    inputs = {
        "image": reals(2, 6, 5, 7),
        "large_mean": reals(2, 6, 5, 8) * 8 + 1000,
        "rank_2": reals(3, 6) * 10,
        "no_batch": reals(0, 6, 4),
        "float16": reals(1, 6, 40, dtype=np.float16) * 300,
        "float64": reals(1, 6, 9, dtype=np.float64) + 1000,
    }
    for name, x in inputs.items():
        groups = x.astype(float).reshape(len(x), 2, np.prod(x.shape[1:]) // 2)
        spread = np.sqrt(groups.var(2, keepdims=True) + 2**-10)
        normalized = ((groups - groups.mean(2, keepdims=True)) / spread).reshape(x.shape)
        for opset, count in ((18, 2), (21, 6)):
            scale, bias = (RANDOM.uniform(low, low + 0.5, count).astype(x.dtype) for low in (0.5, 6))
            gain, shift = (p.repeat(6 // count).reshape(6, *[1] * (x.ndim - 2)) for p in (scale, bias))
            yield Case(
                f"groupnorm_{name}_{opset}",
                opset,
                f"y = GroupNormalization<num_groups=2, epsilon={2**-10}>(x, scale, bias)",
                {"x": x, "scale": scale, "bias": bias},
                {"y": (normalized * gain + shift).astype(x.dtype)},
                ("scale", "bias") if name == "image" else (),
            )


def rms_normalization():
    for name, x, scale, stash in (
        ("two_types", reals(3, 8, dtype=np.float16), reals(8), 1),
        ("half_stash", reals(3, 8, dtype=np.float16) * 1000, reals(8, dtype=np.float16), 10),
        ("float64", reals(3, 8, dtype=np.float64) * 1e30, reals(8, dtype=np.float64), 1),
    ):
        y = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True) + 1e-5) * scale
        nodes = f"y = RMSNormalization<stash_type={stash}>(x, scale)"
        yield Case(f"rms_{name}", 23, nodes, {"x": x, "scale": scale}, {"y": y.astype(scale.dtype)})


def bernoulli():
    nodes = """drawn = Bernoulli<seed=1.0, dtype=11>(p)  axes = Constant<value_ints=[1]>()
        share = ReduceMean(drawn, axes)  ten = Constant<value=double {10}>()
        tenths = Mul(share, ten)  y = Round(tenths)"""
    for dtype in (np.float16, np.float32):
        tenths = np.array([[0.0], [1], [7], [10]])
        p = (tenths / 10).repeat(20_000, axis=1).astype(dtype)
        yield Case(f"bernoulli_{dtype.__name__}", 22, nodes, {"p": p}, {"y": tenths})
    ones = np.ones(50_000, np.float16)
    yield Case("bernoulli_is_certain", 15, "y = Bernoulli<seed=2.0>(p)", {"p": ones}, {"y": ones})


def affine_grid():
    for size in ([1, 3, 2, 5], [2, 1, 1, 3], [1, 1, 2, 1, 3]):
        for corners in (0, 1):
            axes = len(size) - 2
            theta = reals(size[0], axes, axes + 1)
            lines = [np.linspace(-1, 1, n) * (1 if corners else 1 - 1 / n) * (n > 1) for n in size[2:]]
            points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])], axis=-1)
            yield Case(
                f"affine_grid_{'x'.join(map(str, size))}_{corners}",
                20,
                f"y = AffineGrid<align_corners={corners}>(theta, size)",
                {"theta": theta, "size": np.array(size)},
                {"y": np.einsum("nij,...j->n...i", theta, points).astype(np.float32)},
            )


def windows():
    for op, window in (("HannWindow", np.hanning), ("BlackmanWindow", np.blackman)):
        for size in (0, 1, 2, 9):
            nodes = f"y = {op}<periodic=0, output_datatype=11>(size)"
            yield Case(f"{op}_{size}", 17, nodes, {"size": np.int32(size)}, {"y": window(size)})
    root = np.sqrt(np.abs(np.blackman(9)[:8])).astype(np.float32)
    yield Case("root_of_a_window", 17, "w = BlackmanWindow(size)  y = Sqrt(w)", {"size": 8}, {"y": root})


def center_crop_pad():
    x = reals(2, 7, 2)
    y = np.pad(x[:, 1:5], [(0, 0), (0, 0), (1, 2)])
    inputs = {"x": x, "shape": np.array([5, 4], np.int32)}
    yield Case("center_crop_pad_int32", 18, "y = CenterCropPad<axes=[-1, 1]>(x, shape)", inputs, {"y": y})


def losses():
    nodes = 'y = SoftmaxCrossEntropyLoss<reduction="sum">(x, classes)'
    inputs = {"x": reals(0, 3), "classes": np.zeros(0, np.int64)}
    yield Case("loss_of_nothing", 13, nodes, inputs, {"y": np.zeros((), np.float32)})

    x = np.full((70_000, 2), -2, np.float16)
    classes = np.ones(len(x), np.int32)
    x[0], classes[0] = np.nan, -100
    nodes = "y = NegativeLogLikelihoodLoss<ignore_index=-100>(x, classes)"
    yield Case("loss_past_float16", 22, nodes, {"x": x, "classes": classes}, {"y": np.array(2, np.float16)})


def sequence_map():
    x, shift = reals(3, 2), reals(2)
    nodes = """rows = SplitToSequence(x)
        moved = SequenceMap<body = g (float[1,2] row) => (float[1,2] sum) { sum = Add(row, shift) }>(rows)
        y = ConcatFromSequence<axis=0>(moved)"""
    yield Case("sequence_map_captures", 17, nodes, {"x": x, "shift": shift}, {"y": x + shift})


FAMILIES = [
    group_normalization,
    rms_normalization,
    bernoulli,
    affine_grid,
    windows,
    center_crop_pad,
    losses,
    sequence_map,
]
