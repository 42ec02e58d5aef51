import hashlib
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lightning_da import InputError
from lightning_da.backbones import decoding
from tests.backbones.parts import picture

RGB = np.asarray(picture(size=(12, 12)))
GREY = np.linspace(20, 230, 144).reshape(12, 12).astype(np.uint8)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decoded(image, kind="PNG", crop=False, **options):
    return decoding.decode(encoded(image, kind, **options), Path("photo"), 12, crop)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GREY, "PNG"),
        (GREY, "GIF"),
        (GREY.astype("<u2") * 257, "PNG"),
        (GREY.astype("<u2") * 257, "TIFF"),
        ((GREY.astype("<u2") * 257).astype(">u2"), "TIFF"),
        (GREY.astype(np.int32) * 257, "PPM"),
        (GREY.astype(np.float32) / 255, "TIFF"),
        (GREY.astype(np.int32), "TIFF"),
    ],
)
def test_grey_of_any_depth_gives_the_same_pixels(values, kind):
    np.testing.assert_array_equal(decoded(Image.fromarray(values), kind), np.dstack([GREY] * 3))


def test_values_beyond_the_usual_range_are_stretched():
    pixels = decoded(Image.fromarray(GREY.astype(np.float32) * 10 - 1000), "TIFF")
    np.testing.assert_allclose(pixels[..., 0], (GREY - 20.0) * 255 / 210, atol=0.51)


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "BMP"), ("RGBA", "PNG"), ("CMYK", "TIFF")])
def test_colour_modes_give_the_same_pixels(mode, kind):
    np.testing.assert_array_equal(decoded(Image.fromarray(RGB).convert(mode), kind), RGB)


def test_cmyk_jpeg_is_not_inverted():
    assert np.abs(decoded(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=100) - RGB.astype(int)).mean() < 3


def test_transparent_pixels_are_white():
    alpha = np.full((12, 12), 255, np.uint8)
    alpha[:4] = 0
    pixels = decoded(Image.fromarray(np.dstack([RGB, alpha])))
    assert (pixels[:4] == 255).all()
    np.testing.assert_array_equal(pixels[4:], RGB[4:])


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(kind, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"quality": 100} if kind == "JPEG" else {}
    pixels = decoded(Image.fromarray(np.rot90(GREY, turns)), kind, exif=exif, **options)
    np.testing.assert_allclose(pixels[..., 0].astype(int), GREY, atol=2)


def test_crop_keeps_the_centre_and_the_default_keeps_everything():
    wide = Image.fromarray(np.pad(RGB, ((0, 0), (12, 12), (0, 0))))
    np.testing.assert_array_equal(decoded(wide, crop=True), RGB)
    assert not decoded(wide)[:, :3].any()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>not found</html>",
        encoded(picture(size=(99, 99)), "JPEG")[:-900],
        encoded(picture())[:200],
        encoded(picture(), "EPS"),
        encoded(Image.fromarray(np.full((4, 4), np.nan, np.float32)), "TIFF"),
    ],
    ids=["empty", "text", "cut jpeg", "cut png", "postscript", "nan"],
)
def test_a_corrupt_image_is_named(content):
    with pytest.raises(InputError, match=r"bad\.jpg is not a readable image"):
        decoding.decode(content, Path("bad.jpg"), 8, False)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_300, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = encoded(picture())
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    content = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    with pytest.raises(InputError, match=r"huge\.png has more than 175,000,000 pixels"):
        decoding.decode(content, Path("huge.png"), 8, False)


def test_too_large_a_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 10)
    (tmp_path / "big.png").write_bytes(bytes(11))
    with pytest.raises(InputError, match=r"big\.png has 11 bytes"):
        decoding.read_bytes(tmp_path / "big.png")


def test_damaged_metadata_does_not_stop_sound_pixels():
    def pixels(kind, exif):
        Image.fromarray(GREY).save(file := io.BytesIO(), kind, exif=b"Exif\0\0" + exif)
        return decoding.decode(file.getvalue(), Path("photo"), len(GREY), crop=False)

    def tags(*entries):
        return b"II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(4)

    turned, text_resolution = struct.pack("<HHII", 274, 3, 1, 6), struct.pack("<HHI4s", 282, 2, 3, b"72")
    np.testing.assert_array_equal(pixels("JPEG", tags(turned, text_resolution)), pixels("JPEG", tags(turned)))
    np.testing.assert_array_equal(pixels("PNG", b"not a TIFF header"), np.dstack([GREY] * 3))


def test_only_a_32_bit_tiff_misses_what_older_versions_cached():
    for kind, same in ((np.uint8, True), (np.uint16, True), (np.int32, False)):
        content = encoded(Image.fromarray(GREY.astype(kind)), "TIFF")
        assert (decoding.content_key(content) == hashlib.sha256(content).hexdigest()[:32]) == same
