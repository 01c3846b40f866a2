"""Ops in which a tie, an empty tensor or one rounding decides which element is read."""

import math
from fractions import Fraction

import numpy as np

from cases import Case, listed, reals

HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}
# Of the position, the last old and new positions, and the division by the scale. The region is 0.1 to 0.7.
COORDINATES = {
    "half_pixel": lambda x, old, new, unscaled: unscaled(x + HALF) - HALF,
    "half_pixel_symmetric": lambda x, old, new, unscaled: old * HALF + unscaled(x - new * HALF),
    "pytorch_half_pixel": lambda x, old, new, unscaled: unscaled(x + HALF) - HALF,
    "asymmetric": lambda x, old, new, unscaled: unscaled(x),
    "align_corners": lambda x, old, new, unscaled: Fraction(x * old, new),
    "tf_crop_and_resize": lambda x, old, new, unscaled: (1 + Fraction(6 * x, new)) / 10 * old,
}


def division_by(scale, in_float32):
    return lambda x: Fraction(float(np.float32(x) / np.float32(scale))) if in_float32 else x / scale


def nearest_resize():
    """Each output resizes a line of its own, at lengths or a scale that put positions on ties."""
    by_size = [(20, 6), (14, 9), (26, 22), (2, 41), (21, 13), (6, 74)]
    by_scale = [(20, "3/10"), (37, "6/5"), (60, "11/10"), (21, "2/3"), (31, "7/5")]
    resizes = [(old, Fraction(new, old), f", s{i}") for i, (old, new) in enumerate(by_size)]
    resizes += [(old, Fraction(scale), f"s{i}") for i, (old, scale) in enumerate(by_scale, len(resizes))]
    for coordinates, locate in COORDINATES.items():
        for rounding, rounded in ROUNDINGS.items():
            attributes = (
                f'coordinate_transformation_mode="{coordinates}", nearest_mode="{rounding}", axes=[3]'
            )
            nodes, inputs, outputs = "", {"roi": np.array([0.1, 0.7], np.float32)}, {}
            for i, (old, scale, operands) in enumerate(resizes):
                new = math.floor(old * scale)
                unscaled = division_by(scale, i >= len(by_size) and rounding in ("floor", "ceil"))
                places = [locate(x, old - 1, new - 1, unscaled) for x in range(new)]
                picks = np.clip([rounded(place) for place in places], 0, old - 1)
                nodes += f"y{i} = Resize<{attributes}>(x{i}, roi, {operands})\n"
                inputs[f"x{i}"] = np.arange(old, dtype=np.float32).reshape(1, 1, 1, old)
                inputs[f"s{i}"] = np.array([new]) if i < len(by_size) else np.array([scale], np.float32)
                outputs[f"y{i}"] = inputs[f"x{i}"][..., picks]
            constants = tuple(name for name in inputs if name[0] != "x")
            yield Case(f"nearest_{coordinates}_{rounding}", 19, nodes, inputs, outputs, constants)

    # 15 / 22 * 11 is 7.5, which rounds up.
    nodes = 'r = Resize<keep_aspect_ratio_policy="not_larger">(x, , , sizes)  y = Shape(r)'
    inputs = {"x": reals(22, 11), "sizes": np.array([15, 15])}
    yield Case("aspect_ratio_tie", 19, nodes, inputs, {"y": np.array([15, 8])})


def max_unpool():
    for shape in ((2, 3, 7), (2, 2, 5, 7), (1, 2, 3, 5, 3)):
        x = reals(*shape)
        y = np.zeros_like(x)
        for index in np.ndindex(*shape[:2], *(n // 2 for n in shape[2:])):
            block = (*index[:2], *(slice(2 * i, 2 * i + 2) for i in index[2:]))
            y[block] = np.where(x[block] == x[block].max(), x[block], 0)
        twos = listed([2] * (x.ndim - 2))
        window = f"<kernel_shape={twos}, strides={twos}>"
        nodes = f"p, at = MaxPool{window}(x)  shape = Shape(x)  y = MaxUnpool{window}(p, at, shape)"
        yield Case(f"max_unpool_rank_{x.ndim}", 22, nodes, {"x": x}, {"y": y})


def regions():
    def case(name, nodes, x, y, **inputs):
        return Case(name, 20, nodes, {"x": x.astype(np.float32), **inputs}, {"y": np.array(y, np.float32)})

    def floats(*values):
        return np.array([values], np.float32)

    # The region is 7 pixels wide, so each of 7 bins has one sample, which falls on a pixel.
    x = reals(1, 1, 1, 8)
    nodes = "y = RoiAlign<output_width=7, spatial_scale=0.1>(x, boxes, images)"
    yield case("roi_align_samples", nodes, x, x[..., :7], boxes=floats(0, 0, 70, 10), images=[0])
    nodes = 'y = RoiAlign<mode="max">(x, boxes, images)'
    holed = np.array([[[[1, np.nan, 3]]]])
    yield case("roi_align_nan", nodes, holed, [[[[np.nan]]]], boxes=floats(0, 0, 3, 1), images=[0])

    # 5 * 0.7 is 3.5, which rounds to 4.
    ramp = np.arange(8).reshape(1, 1, 1, 8)
    nodes = "y = MaxRoiPool<pooled_shape=[1, 1], spatial_scale=0.7>(x, boxes)"
    yield case("max_roi_pool_edge", nodes, ramp, [[[[4]]]], boxes=floats(0, 0, 0, 5, 0))
    yield case("max_roi_pool_nan", nodes, holed, [[[[np.nan]]]], boxes=floats(0, 0, 0, 3, 0))

    # 0.4, 0.8 and 0.2 lie between two of ten pixels, and the even one is taken.
    ramp = np.arange(10).reshape(1, 1, 1, 10)
    grid = floats([[0.4, 0], [0.8, 0], [0.2, 0], [np.nan, 0]])
    nodes = 'y = GridSample<mode="nearest">(x, grid)'
    yield case("grid_sample_ties", nodes, ramp, [[[[6, 8, 6, np.nan]]]], grid=grid)


def empty_parts():
    x = reals(1, 8, 4, 4)
    for name, empty in (("all_zero", reals(0, 0, 0, 0)), ("other_sizes", reals(3, 0, 5, 1))):
        inputs = {"x": x, "empty": empty}
        nodes = "y = Concat<axis=1>(empty, x, empty, x)  shape = Shape(y)"
        outputs = {"y": np.concatenate([x, x], 1), "shape": np.array([1, 16, 4, 4])}
        yield Case(f"concat_{name}", 21, nodes, inputs, outputs)
        nodes = """all = Concat<axis=1>(empty, x)  sizes = Constant<value_ints=[0, 8]>()
            none, y = Split<axis=1>(all, sizes)"""
        yield Case(f"split_of_concat_{name}", 21, nodes, inputs, {"none": x[:, :0], "y": x})

    rows = reals(3, 6)
    nodes = """y = Loop(count, , start) <
        body = b (int64 i, bool go, float[] so_far) => (bool on, float[] more) {
          on = Identity(go)  more = Concat<axis=0>(so_far, rows) }>"""
    inputs = {"count": 2, "start": reals(0, 0), "rows": rows}
    yield Case("growing_from_nothing", 21, nodes, inputs, {"y": np.tile(rows, (2, 1))})


def loops():
    def loop(counter, nodes):
        return f"""y = Loop(count, "") <body = b ({counter} i, bool go) => (bool on, float[] row) {{
            on = Identity(go)  {nodes} }}>"""

    x = reals(4, 6)
    gather = "row = Gather(x, i)"
    sliced = "one = Constant<value_ints=[1]>()  end = Add(i, one)  row = Slice(x, i, end)"
    for name, counter, nodes, source, y in (
        ("no_iteration", "int64", gather, x, x[:0]),
        ("no_row_to_read", "int64", gather, x[:0], x[:0]),
        ("listed_counter_gathers", "int64[1]", gather, x, x[:3, None]),
        ("listed_counter_slices", "int64[N]", sliced, x, x[:3, None]),
        ("listed_counter_unused", "int64[1]", sliced, x, x[:0, None]),
    ):
        yield Case(f"loop_{name}", 21, loop(counter, nodes), {"count": len(y), "x": source}, {"y": y})

    nodes = """y = Loop(count, "") <body = b (int64 i, bool[1] go) => (bool[1] on, bool[1] seen) {
        on = Identity(go)  seen = Not(go) }>"""
    yield Case("loop_listed_condition", 21, nodes, {"count": 2}, {"y": np.zeros((2, 1), bool)})

    nodes = """last, y = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
        body = b (float[] state, float[] column) => (float[] next, float[] twice) {
          next = Add(state, column)  twice = Concat<axis=0>(next, next) }>(start, x)"""
    inputs = {"start": x[0], "x": reals(6, 0)}
    yield Case("scan_of_nothing", 21, nodes, inputs, {"last": x[0], "y": reals(12, 0)})


def seeded_draws():
    nodes = """noise = Loop(count, "") <body = b (int64 i, bool go) => (bool on, float[] rows) {
          on = Identity(go)
          rows = Scan<num_scan_inputs=1, body = s (float[] row) => (float[] drawn) {
            drawn = RandomNormalLike<seed=3.0>(row) }>(x) }>
        different = Unique(noise)  y = Size(different)"""
    yield Case("noise_in_nested_loops", 21, nodes, {"count": 3, "x": reals(4, 2)}, {"y": np.array(24)})


FAMILIES = [nearest_resize, max_unpool, regions, empty_parts, loops, seeded_draws]
