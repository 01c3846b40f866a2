"""The kinds of image files, beyond the JPEG and PNG of test_images.py."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from skimage import data

from command import failure, first_output
from tiny_models import identity

CAT = Image.fromarray(data.chelsea()[100:141, 100:153])
DEEP = np.random.default_rng(0).integers(0, 65536, [37, 41, 4], np.uint16)
ORIENTATION = 0x0112


def decoded(path, height, width):
    return first_output(identity([height, width, 3], np.uint8), "-i", path)


def assert_as_pillow_has_it(path):
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    np.testing.assert_array_equal(decoded(path, *expected.shape[:2]), expected)


def assert_full_depth(path, samples):
    height, width, channels = samples.shape
    x = first_output(identity([1, height, width, channels]), "-i", path)
    np.testing.assert_allclose(x[0].astype(np.float64) * 65535, samples, atol=0.02)


@pytest.mark.parametrize(
    ("mode", "path", "options"),
    [
        *[(mode, "photo.BMP", {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
        *[(mode, "photo.WebP", {"lossless": way}) for mode in ("RGB", "RGBA") for way in (True, False)],
        *[(mode, "photo.TIF", {}) for mode in ("RGB", "RGBA", "L", "LA", "1", "CMYK")],
        *[
            ("RGB", "photo.tiff", {"compression": way})
            for way in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")
        ],
        *[(mode, path, {}) for mode in ("RGB", "RGBA", "L", "LA") for path in ("photo.jp2", "photo.j2k")],
        *[(mode, "photo.pnm", {}) for mode in ("RGB", "L")],
        ("P", "photo.tiff", {}),
        ("1", "photo.tiff", {"compression": "group4"}),
        ("RGB", "photo.tiff", {"big_tiff": True}),
    ],
)
def test_decodes_as_pillow_does(mode, path, options):
    CAT.convert(mode).save(path, **options)
    assert_as_pillow_has_it(path)


def test_deep_samples_of_pnm_and_jpeg_2000_keep_their_bits():
    samples = np.ascontiguousarray(DEEP[..., :3])
    Path("a.ppm").write_bytes(b"P6\n# a remark\n41 37\n65535\n" + samples.astype(">u2").tobytes())
    Path("a.jp2").write_bytes(imagecodecs.jpeg2k_encode(samples, reversible=True))
    for path in ("a.ppm", "a.jp2"):
        assert_full_depth(path, samples)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(("mode", "path"), [("RGB", "a.webp"), ("RGB", "a.tif"), ("P", "a.tif")])
def test_turns_them_upright(mode, path, orientation):
    image = CAT.convert(mode)
    image.getexif()[ORIENTATION] = orientation
    image.save(path, exif=image.getexif(), lossless=True)
    expected = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    np.testing.assert_array_equal(decoded(path, *expected.shape[:2]), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_sixteen_bits(channels):
    Path("deep.png").write_bytes(imagecodecs.png_encode(DEEP[..., :channels].copy()))
    assert_full_depth("deep.png", DEEP[..., : 1 if channels < 3 else 3])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"rowsperstrip": 5, "compression": "lzw", "predictor": True},
        {"tile": (16, 32), "compression": "zlib"},
        {"tile": (48, 48)},
        {"planarconfig": "separate", "rowsperstrip": 8},
        {"planarconfig": "separate", "tile": (16, 16), "compression": "zstd"},
    ],
)
@pytest.mark.parametrize("channels", [3, 4])
def test_tiff_keeps_sixteen_bits_in_every_arrangement(channels, options):
    samples = DEEP[..., :channels]
    stored = samples.transpose(2, 0, 1) if "planarconfig" in options else samples
    tifffile.imwrite("deep.tif", stored, photometric="rgb", **options)
    assert_full_depth("deep.tif", DEEP[..., :3])


def test_deep_grey_is_inverted_turned_and_rounded_only_for_bytes():
    grey = DEEP[..., :1]
    turned = [(ORIENTATION, "H", 1, 6, True)]
    tifffile.imwrite("deep.tif", grey[..., 0], photometric="miniswhite", extratags=turned)
    expected = np.rot90(65535 - grey, -1)
    assert_full_depth("deep.tif", expected)
    np.testing.assert_array_equal(decoded("deep.tif", 41, 37)[..., :1], np.rint(expected / 257))


def test_a_thumbnail_is_no_second_page():
    with tifffile.TiffWriter("deep.tif") as file:
        file.write(DEEP[..., 0])
        file.write(DEEP[::4, ::4, 0], subfiletype=1)
    assert_full_depth("deep.tif", DEEP[..., :1])


def bmp(height, width, bits, compression, table, rows):
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, compression) + table
    Path("a.bmp").write_bytes(b"BM" + struct.pack("<I4xI", 0, 14 + len(header)) + header + rows)
    return decoded("a.bmp", abs(height), width).tolist()


BLACK, RED, GREEN, BLUE = [0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]
PALETTE = b"".join(bytes([*reversed(colour), 0]) for colour in (BLACK, RED, GREEN, BLUE))


def test_bmp_with_masks_and_rows_that_go_down():
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    assert bmp(-2, 1, 16, 3, masks, struct.pack("<2I", 0x7E0, 0x8000)) == [[GREEN], [[132, 0, 0]]]
    assert bmp(2, 1, 16, 0, b"", struct.pack("<2I", 0x7C00, 0x1F)) == [[BLUE], [RED]]


def test_bmp_with_runs():
    runs = bytes([1, 1, 0, 3, 2, 3, 1, 0, 0, 0, 0, 2, 2, 0, 2, 3, 0, 1])
    assert bmp(2, 4, 8, 1, PALETTE, runs) == [[BLACK, BLACK, BLUE, BLUE], [RED, GREEN, BLUE, RED]]
    runs = bytes([3, 0x12, 0, 3, 0x32, 0x10, 0, 1])
    assert bmp(2, 6, 4, 2, PALETTE, runs) == [[BLACK] * 6, [RED, GREEN, RED, BLUE, GREEN, RED]]


def write_half(path, **options):
    CAT.save(path, **options)
    Path(path).write_bytes(Path(path).read_bytes()[: Path(path).stat().st_size // 2])


@pytest.mark.parametrize(
    ("path", "write", "cause"),
    [
        ("a.bmp", write_half, "truncated"),
        ("a.webp", write_half, "truncated"),
        ("a.jp2", write_half, "truncated"),
        ("a.pnm", write_half, "truncated"),
        ("a.pnm", lambda path: Path(path).write_text("P6 2 x"), "damaged"),
        ("a.tif", write_half, "truncated"),
        ("a.tif", lambda path: write_half(path, compression="tiff_lzw"), "truncated"),
        ("a.bmp", lambda path: Path(path).write_text("BMW notes, which are no picture"), "is no JPEG"),
        ("a.webp", lambda path: CAT.save(path, save_all=True, append_images=[CAT.rotate(9)]), "animated"),
        ("a.tif", lambda path: CAT.save(path, save_all=True, append_images=[CAT]), "several pages"),
        ("a.tif", lambda path: CAT.convert("F").save(path), "32-bit samples"),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP[..., 0].astype(np.int16)), "16-bit samples"),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP, photometric=1, planarconfig=1), "4 bands"),
    ],
)
def test_what_would_lose_pixels_is_refused(path, write, cause):
    write(path)
    [message] = failure("run", identity([1, 3, 8, 8]), "-i", path).splitlines()
    assert path in message
    assert cause in message
