"""From an image file to the square RGB pixels that a network takes."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from lightning_da.core.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_PIXELS = 175_000_000

# Named, because some of Pillow's other formats hand the file to an outside program.
_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "JPEG2000": (".jp2",),
    "AVIF": (".avif",),
}
SUFFIXES = frozenset(suffix for suffixes in _FORMATS.values() for suffix in suffixes)

Image.init()
_READABLE = [name for name in _FORMATS if name in Image.OPEN]


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file; it may be a broken link. Replace it or remove it.")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} has {size:,} bytes, and the limit for one file is {MAX_FILE_BYTES:,}. Shrink it or remove it."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Fix that, or remove it.") from None


def read_unchanged(path: Path, key: str) -> bytes:
    """The content that had this ``key`` when it was first read."""
    content = read_bytes(path)
    if content_key(content) != key:
        raise InputError(f"{path} changed while it was being read. Run again when it is complete.")
    return content


def content_key(content: bytes) -> str:
    digest = hashlib.sha256(content)
    if content[:2] in (b"II", b"MM"):
        with suppress(Exception), Image.open(io.BytesIO(content), formats=["TIFF"]) as image:
            digest.update(b"32 bits" if image.mode == "I" else b"")  # older caches hold these as black pictures
    return digest.hexdigest()[:32]


def decode(content: bytes, path: Path, size: int, crop: bool, bicubic: bool = False) -> np.ndarray:
    """Upright uint8 pixels of shape (size, size, 3). ``path`` is only named in errors."""
    try:
        with Image.open(io.BytesIO(content), formats=_READABLE) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = _as_rgb(_upright(opened))
            method = Image.Resampling.BICUBIC if bicubic else Image.Resampling.BILINEAR
            if crop:
                return np.array(ImageOps.fit(image, (size, size), method))
            return np.array(image.resize((size, size), method))
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels, the limit. Shrink it or remove it.") from None
    except MemoryError:
        raise
    except Exception as error:  # each of Pillow's decoders fails in its own way
        reason = "it is in no known image format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{path} is not a readable image ({reason}). Replace it or remove it.") from None


def _upright(image: Image.Image) -> Image.Image:
    """Damaged metadata is no reason to refuse sound pixels."""
    image.load()
    with suppress(Exception):  # Pillow turns the pixels before it rewrites the metadata, which is what fails
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        image = _as_eight_bits(image)
    if image.has_transparency_data:  # the colour under a transparent pixel is arbitrary
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit image white."""
    values = np.asarray(image, np.float32)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some pixels are not finite")
    is_plain = image.mode == "I" and image.format == "TIFF" and high <= 255  # 32 bits say nothing of the range
    white = 1.0 if image.mode == "F" else 255.0 if is_plain else 65535.0
    if low >= 0 and high <= white:
        low, high = 0.0, white
    return Image.fromarray(((values - low) * (255 / (high - low or 1))).round().astype(np.uint8))
