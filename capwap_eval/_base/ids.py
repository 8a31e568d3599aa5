"""Image ids: which spellings name the same image."""

import numbers
import os
import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, TypeAlias

from more_itertools import map_reduce

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.text import is_unicode

ImageId: TypeAlias = int | str

MAX_ID_LENGTH = 4096
IMAGE_EXTENSION = re.compile(r"\.(?:jpe?g|png|gif|bmp|tiff?|webp|avif|heic|ppm)\Z", re.IGNORECASE)
_NUMBERED = re.compile(
    r"""([0-9]+)
      | (?:.*[/\\])? COCO_(?:train|val|test)20[0-9]{2}_([0-9]+)
      | (?:.*[/\\])? (?:train|val|test|unlabeled)20[0-9]{2}[/\\]([0-9]{12})""",
    re.VERBOSE,
)


def as_image_id(value: Any) -> ImageId:
    """The id as the caller wrote it, as a plain int or str."""
    if type(value) is int:
        return value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        if value.strip() and len(value) <= MAX_ID_LENGTH and is_unicode(value):
            return str(value)
    elif getattr(value, "ndim", None) == 0 and not isinstance(value, bytes):  # a NumPy or torch scalar
        return as_image_id(value.item())
    elif isinstance(value, numbers.Real) and not isinstance(value, bool) and float(value).is_integer():
        number = int(float(value))
        if abs(number) <= 2**53:  # a data frame with a gap holds its integers as floats, which are exact only so far
            return number
    raise InputError(
        f"the image id is {show(value)}. Give a whole number, or a name of 1 to {MAX_ID_LENGTH:,} characters."
    )


def image_key(image_id: ImageId) -> str:
    """The same string for every spelling of one image's id."""
    if isinstance(image_id, int):
        return str(image_id)
    stem = IMAGE_EXTENSION.sub("", image_id.strip())
    if match := _NUMBERED.fullmatch(stem):
        return "".join(match.groups("")).lstrip("0") or "0"
    return stem


def extension_of(image_id: ImageId) -> str:
    match = IMAGE_EXTENSION.search(image_id.strip()) if isinstance(image_id, str) else None
    return match[0].lower() if match else ""


def image_keys(ids: Sequence[ImageId]) -> list[str]:
    """The keys of one input's ids. pet.jpg beside pet.png are two images, so such keys keep their extensions."""
    if set(map(type, ids)) == {int}:
        return list(map(str, ids))
    keys = list(map(image_key, ids))
    if len(set(keys)) == len(set(ids)):
        return keys
    extensions = list(map(extension_of, ids))
    by_key = map_reduce(zip(keys, extensions, strict=True), itemgetter(0), itemgetter(1), set)
    twins = {key for key, found in by_key.items() if len(found) > 1 and "" not in found}
    return [key + extension * (key in twins) for key, extension in zip(keys, extensions, strict=True)]


class Spellings(dict[str, ImageId]):
    """How one input writes each of its images' ids, by key."""

    def add(self, image_id: ImageId, key: str) -> str:
        first = self.setdefault(key, image_id)
        if first != image_id and _stripped(first) != _stripped(image_id):
            raise InputError(
                f"the ids {show(first)} and {show(image_id)} name the same image. "
                "Spell them alike, or rename one if they are two images."
            )
        return key


def _stripped(image_id: ImageId) -> ImageId:
    return image_id.strip() if isinstance(image_id, str) else image_id
