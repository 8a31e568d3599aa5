"""From a picture in any mode, or from an array, to the RGB pixels that a person would see."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

_TURNS = dict(
    enumerate("FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_270 TRANSVERSE ROTATE_90".split(), start=2)
)


def as_seen(image: "Image") -> "Image":
    """Upright, with 8 bits a colour, and on white where it is transparent."""
    from PIL import ExifTags, Image

    image.load()  # which turns a TIFF upright by itself
    # Not by ImageOps.exif_transpose, which writes the other tags again, and so fails on a camera's faulty one.
    if turn := _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1)):
        image = image.transpose(Image.Transpose[turn])
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to white
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    elif image.mode == "F":
        image = from_array(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}  # or else it would be turned again by whoever reads its tags
    return image


def from_array(array: Any) -> "Image":
    """From an array or a tensor whose colours come first or last."""
    from PIL import Image

    is_tensor = hasattr(array, "detach")
    if is_tensor:
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    pixels = np.asarray(array)
    pixels = pixels[0] if pixels.ndim == 4 and len(pixels) == 1 else pixels
    if (
        pixels.ndim == 3
        and pixels.shape[0] in (1, 3, 4)
        and (pixels.shape[2] not in (1, 3, 4) or (is_tensor and len(pixels) == 3))
    ):
        pixels = pixels.transpose(1, 2, 0)
    pixels = pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels
    if pixels.dtype == np.uint16:
        pixels = _eight_bits(pixels)
    return Image.fromarray(_as_bytes(pixels) if pixels.dtype.kind in "if" else pixels)


def _eight_bits(pixels: Any) -> Any:
    """Values that fit in a byte are taken as bytes, since in 16 bits they would all be black."""
    return _as_bytes(pixels if pixels.max() <= 255 else (pixels.astype(np.int32) + 128) // 257)


def _as_bytes(pixels: Any) -> Any:
    if pixels.dtype.kind == "f" and pixels.max() <= 1.001:
        pixels = pixels * 255
    elif pixels.dtype.kind == "f" and pixels.max() < 4:
        raise ValueError("its values look normalised for a model")
    if not -0.5 < pixels.min() <= pixels.max() < 255.5:
        raise ValueError("its values are out of range, as they are once normalised for a model")
    return pixels.round().astype(np.uint8)
