"""A camera's frame against OpenCV's preprocessing, which rounds to bytes after each of its steps."""

import subprocess

import cv2
import numpy as np
import onnx
import onnx.parser
import pytest
from skimage import data

PASSING = (
    '<ir_version: 10, opset_import: ["": 17]> m (float[1,3,640,640] x) => (float[1,3,640,640] y)'
    "{ y = Identity(x) }"
)


def as_nv12(bgr):
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    chroma = planes[len(bgr) :].reshape(2, -1).T.reshape(-1, planes.shape[1])
    return np.concatenate([planes[: len(bgr)], chroma])


def frame_of(source, height, width):
    """Its pixel format and its bytes. Noise has luma and chroma outside video's range, as cameras give."""
    if source == "nv12 noise":
        return "nv12", np.random.default_rng(1).integers(0, 256, (height * 3 // 2, width), np.uint8)
    bgr = cv2.resize(data.astronaut()[..., ::-1], (width, height))
    return source, bgr if source == "bgr" else as_nv12(bgr)


@pytest.mark.parametrize(("source", "most_steps"), [("bgr", 1), ("nv12", 2), ("nv12 noise", 2)])
@pytest.mark.parametrize(("height", "width"), [(720, 1280), (1080, 1920), (480, 752), (300, 400)])
def test_letterbox_agrees_with_opencv(bin_dir, tmp_path, source, most_steps, height, width):
    pixels, frame = frame_of(source, height, width)
    decoded = frame if pixels == "bgr" else cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12)
    rows = round(height * 640 / width)
    top = (640 - rows) // 2
    resized = cv2.resize(decoded, (640, rows), interpolation=cv2.INTER_LINEAR)
    boxed = cv2.copyMakeBorder(resized, top, 640 - rows - top, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    expected = cv2.dnn.blobFromImage(boxed, 1 / 255, swapRB=True)

    onnx.save(onnx.parser.parse_model(PASSING), tmp_path / "model.onnx")
    np.save(tmp_path / "frame.npy", frame)
    options = ["--frame", f"{pixels}:{height}x{width}", "--resize", "letterbox", "-i", "frame.npy", "-o", "."]
    subprocess.run([bin_dir / "graphopt", "run", "model.onnx", *options], cwd=tmp_path, check=True)

    steps = 255 * np.abs(np.load(tmp_path / "output_0.npy") - expected)
    print(f"at most {steps.max():.2f} steps of a byte")
    assert steps.max() <= most_steps
