import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from command import failure, first_output
from tiny_models import identity

CAT = Image.fromarray(data.chelsea())  # 451 x 300
EXIF_ORIENTATION = 0x0112

# Pillow rounds to whole levels after each of its two passes.
ONE_LEVEL = 1.01


def saved(image, path="photo.png", **options):
    image.save(path, **options)
    return path


def planes(image):
    return np.asarray(image, np.float32).transpose(2, 0, 1)[np.newaxis]


def levels(shape, path, *options):
    return first_output(identity(shape), "--input", path, "--scale", "1", *options)


def plain_bilinear(pixels, axis, size):
    centres = (np.arange(size) + 0.5) * pixels.shape[axis] / size - 0.5
    return np.apply_along_axis(lambda line: np.interp(centres, np.arange(len(line)), line), axis, pixels)


@pytest.mark.parametrize(
    ("mode", "path", "options"),
    [
        ("RGB", "photo.png", {}),
        ("RGBA", "photo.png", {}),
        ("L", "photo.png", {}),
        ("LA", "photo.png", {}),
        ("P", "photo.png", {}),
        ("1", "photo.png", {}),
        ("RGB", "photo.jpg", {}),
        ("RGB", "photo.jpg", {"progressive": True}),
        ("L", "photo.jpg", {}),
        ("CMYK", "photo.jpg", {}),
        ("RGB", "no extension", {"format": "JPEG"}),
    ],
)
def test_decodes_as_pillow_does(mode, path, options):
    saved(CAT.convert(mode), path, **options)
    with Image.open(path) as image:
        np.testing.assert_array_equal(levels([1, 3, 300, 451], path), planes(image.convert("RGB")))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_photos_upright(orientation):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    with Image.open(saved(CAT, "photo.jpg", exif=exif)) as image:
        upright = planes(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(levels(upright.shape, "photo.jpg"), upright)


@pytest.mark.parametrize(("height", "width"), [(64, 48), (333, 500)])
def test_stretches_to_the_range_from_zero_to_one_by_default(height, width):
    x = first_output(identity([1, 3, height, width]), "--input", saved(CAT))
    expected = planes(CAT.resize((width, height), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(x * 255, expected, atol=ONE_LEVEL)


def test_letterbox_has_a_grey_border_and_no_antialiasing():
    expected = np.full([1, 3, 96, 96], 114.0)
    expected[:, :, 16:80] = plain_bilinear(plain_bilinear(planes(CAT), 2, 64), 3, 96)
    np.testing.assert_allclose(
        levels([1, 3, 96, 96], saved(CAT), "--resize", "letterbox"), expected, atol=1e-3
    )


def test_antialiasing_can_be_chosen():
    smooth = levels([1, 3, 64, 96], saved(CAT))
    sharp = levels([1, 3, 64, 96], "photo.png", "--no-antialias")
    boxed = levels([1, 3, 64, 96], "photo.png", "--resize", "letterbox", "--antialias")
    np.testing.assert_allclose(sharp, plain_bilinear(plain_bilinear(planes(CAT), 2, 64), 3, 96), atol=1e-3)
    np.testing.assert_array_equal(boxed, smooth)


@pytest.mark.parametrize(
    "options",
    [
        "--imagenet",
        "--resize crop --crop-fraction 7/8 --mean 123.675,116.28,103.53 --scale 1/58.395,1/57.12,1/57.375",
    ],
)
def test_imagenet_preprocessing(options):
    crop = planes(CAT.resize((384, 256), Image.Resampling.BILINEAR))[:, :, 16:240, 80:304]
    mean, deviation = np.reshape([0.485, 0.456, 0.406, 0.229, 0.224, 0.225], [2, 3, 1, 1])
    x = first_output(identity([1, 3, 224, 224]), "--input", saved(CAT), *options.split())
    np.testing.assert_allclose((x * deviation + mean) * 255, crop, atol=ONE_LEVEL)


def test_mean_follows_the_bgr_order():
    x = levels([1, 3, 300, 451], saved(CAT), "--bgr", "--mean", "-1,2,3")
    np.testing.assert_array_equal(x, planes(CAT)[:, ::-1] - np.reshape([-1, 2, 3], [3, 1, 1]))


def test_the_input_decides_layout_type_channels_and_batch():
    path = saved(CAT)
    np.testing.assert_array_equal(
        first_output(identity([300, 451, 3], np.uint8), "-i", path), np.asarray(CAT)
    )
    np.testing.assert_array_equal(levels([2, 300, 451, 3], path), np.stack([CAT, CAT]))
    np.testing.assert_allclose(levels([1, 1, 300, 451], path)[0, 0], np.asarray(CAT.convert("L")), atol=0.51)
    assert levels(["batch", 3, 8, 8], path).shape == (1, 3, 8, 8)


def test_free_sizes_come_from_the_options():
    shape = ["batch", 3, "height", "width"]
    assert levels(shape, saved(CAT), "--shape", "x=1x3x20x30").shape == (1, 3, 20, 30)
    assert levels(shape, "photo.png", "--dim", "height=4", "--dim", "width=6").shape == (1, 3, 4, 6)
    assert "--shape x=Nx3xNxN" in failure("run", "model.onnx", "--input", "photo.png")


@pytest.mark.parametrize(
    ("shape", "dtype", "need"),
    [
        ([1, 784], np.float32, "three or four dimensions"),
        ([1, 4, 8, 8], np.float32, "one or three channels"),
        ([1, 3, 8, 8], np.int64, "float32 or uint8"),
    ],
)
def test_says_why_an_input_takes_no_image(shape, dtype, need):
    assert need in failure("run", identity(shape, dtype), "--input", saved(CAT))
