"""Every exported model against the oracle, through the command line."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np
import pytest

from catalog import EXPORTS
from images import seeded_images
from oracle import ask_oracle

pytestmark = pytest.mark.usefixtures("exported")

PASSES = {
    "default": [],
    "none": ["--passes", "none"],
    "nhwc": ["--disable", "NchwcTransformer"],
    "nchwc": ["--disable", "NhwcTransformer"],
}


def shapes_of(export):
    shapes = [export.model.input_shape(1)]
    if export.is_dynamic:
        shapes.append(export.model.input_shape(3))
        if export.model.is_detector:
            shapes.append((1, 3, 352, 608))  # Its smallest feature map is odd both ways, 11 by 19.
    return shapes


def spelled(shape):
    return "x".join(map(str, shape))


def cases(passes_names):
    return [
        pytest.param(export, shape, passes, id=f"{export.name}-{spelled(shape)}-{passes}")
        for export in EXPORTS
        for shape in shapes_of(export)
        for passes in passes_names
    ]


@lru_cache(maxsize=1)  # The cases that differ only in their passes follow each other.
def question_and_answer(export, shape):
    images = seeded_images(shape, seed=1)
    return images, ask_oracle(export, images)


@pytest.mark.parametrize(("export", "shape", "passes"), cases(PASSES))
def test_matches_the_oracle(graphopt, tmp_path, export, shape, passes):
    images, expectation = question_and_answer(export, shape)
    np.save(tmp_path / "images.npy", images)

    report = graphopt("run", export.path, *PASSES[passes], "-i", tmp_path / "images.npy", "-o", tmp_path)

    assert expectation.mismatches([np.load(output["file"]) for output in report["outputs"]]) == []


def layout_of(step):
    """The layout's family: the channel block, as in nchw16c, depends on the processor."""
    layout = step["output"].partition(", ")[0].partition("@")[2].lower() or "nchw"
    return re.sub(r"\d+", "", layout)


@pytest.mark.parametrize(("export", "shape", "layout"), cases(["nhwc", "nchwc"]))
def test_a_layout_alone_is_really_used(graphopt, export, shape, layout):
    steps = graphopt("inspect", export.path, *PASSES[layout], "--shape", spelled(shape))["plan"]["steps"]

    assert {layout_of(step) for step in steps} <= {"nchw", layout}
    convolutions = Counter(layout_of(step) for step in steps if step["op"].partition("+")[0] == "Conv")
    assert convolutions[layout] > convolutions["nchw"]
