import hashlib
import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from capwap_eval import InputError
from capwap_eval._base.images import ImageSource

COLOUR = np.array([[(255, 0, 0), (0, 255, 0), (0, 0, 255)], [(255, 255, 255), (0, 0, 0), (51, 102, 204)]], np.uint8)
GREY = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)
CLEAN = Image.fromarray(COLOUR)


def saved(image, form, **options):
    content = io.BytesIO()
    image.save(content, form, **options)
    return content.getvalue()


def turned(form):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(CLEAN.transpose(Image.Transpose.ROTATE_90), form, exif=exif, lossless=True)


def with_a_hole(pixels):
    """The white pixel is transparent, and hides black."""
    opaque = (np.atleast_3d(pixels) != 255).any(axis=2, keepdims=True)
    return np.dstack([np.atleast_3d(pixels) * opaque, opaque * np.uint8(255)])


def palette_with_a_hole(form):
    image = Image.frombytes("P", (3, 2), bytes(range(6)))
    image.putpalette([*COLOUR.flat[:9], 9, 9, 9, *COLOUR.flat[12:]])
    return saved(image, form, transparency=3)


def animated(form):
    return saved(CLEAN, form, save_all=True, append_images=[Image.new("RGB", (3, 2))], lossless=True)


FILES = {
    **{f"turned {form}": (turned(form), COLOUR) for form in ("PNG", "WEBP", "TIFF")},
    **{f"animated {form}": (animated(form), COLOUR) for form in ("GIF", "PNG", "WEBP", "TIFF")},
    **{f"palette {form}": (palette_with_a_hole(form), COLOUR) for form in ("GIF", "PNG")},
    **{f"16 bits {x}": (saved(Image.fromarray(GREY * np.uint16(257)), x), GREY) for x in ("PNG", "TIFF")},
    "transparent": (saved(Image.fromarray(with_a_hole(COLOUR)), "PNG"), COLOUR),
    "transparent grey": (saved(Image.fromarray(with_a_hole(GREY)), "PNG"), GREY),
    "floats": (saved(Image.fromarray(GREY / np.float32(255)), "TIFF"), GREY),
    "CMYK": (saved(CLEAN.convert("CMYK"), "TIFF"), COLOUR),
}


@pytest.mark.parametrize("name", FILES)
def test_a_picture_has_the_same_pixels_however_it_was_saved(name):
    content, expected = FILES[name]
    for each in (content, Image.open(io.BytesIO(content))):
        ImageSource(1, each).check()
        assert np.array_equal(ImageSource(1, each).open(), Image.fromarray(expected).convert("RGB"))


@pytest.mark.parametrize("array", [with_a_hole(COLOUR), COLOUR * np.uint16(257), COLOUR.astype(np.uint16)])
def test_so_has_an_array(array):
    assert np.array_equal(ImageSource(1, array).open(), COLOUR)


@pytest.mark.parametrize("orientation", range(10))
def test_each_orientation_is_applied_once_whatever_the_other_tags_hold(orientation):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    faulty = exif.tobytes().replace(b"\x01\x0f", b"\x01\x1a")  # a text where a resolution should be
    seen = ImageSource(1, saved(CLEAN, "PNG", exif=faulty)).open()
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(CLEAN, "PNG", exif=exif))))
    assert np.array_equal(seen, expected) and np.array_equal(ImageSource(1, seen).open(), expected)


def test_a_cmyk_jpeg_is_not_inverted():
    content = saved(Image.new("RGB", (8, 8), (200, 30, 30)).convert("CMYK"), "JPEG")
    assert ImageSource(1, content).open().getpixel((0, 0)) == pytest.approx((200, 30, 30), abs=3)


def test_the_callers_image_is_never_handed_on():
    assert ImageSource(1, CLEAN).open() is not CLEAN


@pytest.mark.parametrize("progressive", [False, True])
def test_the_cheap_check_finds_a_truncated_jpeg(progressive):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    with pytest.raises(InputError, match="truncated"):
        ImageSource(1, saved(noise, "JPEG", progressive=progressive)[:-200]).check()


def test_a_digest_tells_shapes_apart_and_a_signature_stays_as_it_was():
    wide, tall = ImageSource(1, COLOUR), ImageSource(1, COLOUR.reshape(3, 2, 3))
    assert ImageSource(2, CLEAN).digest() == wide.digest() != tall.digest()
    assert wide.signed_digest() == hashlib.sha256(COLOUR.tobytes()).hexdigest()
