"""docs/detect.cpp builds outside the checkout, and maps, suppresses and draws a planted detection."""

import numpy as np
import onnx
import onnx.parser
from PIL import Image

from installed_tree import CHECKOUT, CXX, STRICT_CXX17, run, run_bare

# Four anchors and two labels. The scores are multiplied by the brightest pixel, so the frame must arrive.
MODEL = """
    <ir_version: 10, opset_import: ["" : 20]>
    planted (float[1,3,64,64] x) => (float[1,6,4] y)
    <float[1,4,4] boxes = {20, 21, 21, 50,  30, 30, 30, 40,  20, 20, 20, 4,  10, 10, 10, 4},
     float[1,2,4] scores = {0.5, 0.75, 0, 0.125,  0, 0, 0.5, 0}> {
        brightest = ReduceMax<keepdims = 0>(x)
        seen = Mul(scores, brightest)
        y = Concat<axis = 1>(boxes, seen)
    }"""


def test_boxes_land_on_the_frame(tree, tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    Image.new("RGB", (128, 64), "white").save(tmp_path / "photo.png")

    run(CXX, *STRICT_CXX17, CHECKOUT / "docs/detect.cpp", "-o", tmp_path / "detect", *tree.pkg_config_flags())
    printed = run_bare(*(tmp_path / name for name in ("detect", "model.onnx", "photo.png", "boxes.ppm")))

    boxes = [[0, 0.75, 22, 18, 62, 38], [1, 0.5, 22, 18, 62, 38]]
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), boxes, atol=1e-4)
    picture = Image.open(tmp_path / "boxes.ppm")
    assert [picture.getpixel(place) for place in ((22, 30), (40, 30))] == [(0, 255, 0), (255, 255, 255)]
