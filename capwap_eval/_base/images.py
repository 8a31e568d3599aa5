"""A photograph in any of its forms, opened only when a metric asks."""

import base64
import hashlib
import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capwap_eval._base.errors import InputError, describe, raise_outside_cause, show
from capwap_eval._base.ids import ImageId
from capwap_eval._base.pixels import as_seen, from_array

if TYPE_CHECKING:
    from PIL.Image import Image

RAW_EXTENSIONS = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2")

# JPEG, PNG, GIF and WebP, as they start in base64.
_BASE64 = re.compile(r"(?:data:image/[\w.+-]+;base64,)?((?:/9j/|iVBORw0KGg|R0lGOD|UklGR)[\w+/=\s]{20,})\Z")


class UnreadableImageError(InputError):
    fault: str  # what was read, and what is wrong with it


@dataclass(frozen=True, eq=False)
class ImageSource:
    image_id: ImageId
    content: Any
    """A path; a file's bytes, also in base64 or from a function; a PIL image; an array; or {"bytes", "path"}."""
    namesakes: tuple[Path, ...] = ()  # other files with the same id, which matter only if this image is asked for

    def open(self) -> "Image":
        return self._read(None)

    def check(self) -> None:
        """Raise as `open` would, at less cost: a JPEG is decoded at an eighth of its size."""
        self._read((1, 1))

    def digest(self) -> str:
        """The same for equal files, and for equal pixels in the same shape."""
        return self._hash(with_shape=True)

    def signed_digest(self) -> str:
        """As a signature has it. The shape is left out, so that stored reports stay comparable."""
        return self._hash(with_shape=False)

    def _read(self, least_size: tuple[int, int] | None) -> "Image":
        from PIL import Image

        content = self._unwrapped()
        try:
            if isinstance(content, Path) and content.suffix.lower() in RAW_EXTENSIONS:
                raise ValueError("it is a camera's raw file")  # of which Pillow may find just the thumbnail
            if isinstance(content, Path | bytes):
                with Image.open(io.BytesIO(content) if isinstance(content, bytes) else content) as image:
                    if least_size:
                        image.draft(None, least_size)
                    return as_seen(image)
            return as_seen(content if isinstance(content, Image.Image) else from_array(content))
        except Exception as error:  # Pillow's decoders raise many kinds
            raise_outside_cause("Reading an image", error)
            raise self._unreadable(error) from error

    def _hash(self, with_shape: bool) -> str:
        content = self._unwrapped()
        if isinstance(content, Path):
            try:
                content = content.read_bytes()
            except OSError as error:
                raise self._unreadable(error) from error
        elif not isinstance(content, bytes):
            image = self.open()
            content = repr(image.size).encode() * with_shape + image.tobytes()
        return hashlib.sha256(content).hexdigest()

    def _unwrapped(self) -> Any:
        content = self.content
        if self.namesakes:
            raise InputError(
                f"Both {content} and {self.namesakes[0]} could be image {show(self.image_id)}. Remove one."
            )
        if isinstance(content, list | tuple) and content and not isinstance(content[0], list | int | float):
            if len(content) > 1:
                raise InputError(f"Image {show(self.image_id)} is a list of {len(content)} pictures. Give one.")
            content = content[0]
        if isinstance(content, Mapping):
            stored = content.get("bytes")
            content = (stored() if callable(stored) else stored) or content.get("path")
        if callable(content):
            return content()
        if isinstance(content, str) and (encoded := _BASE64.match(content)):
            return _decoded(encoded[1])
        return Path(content) if isinstance(content, str | os.PathLike) else content

    def _unreadable(self, error: Exception) -> InputError:
        from PIL import UnidentifiedImageError

        content = self._unwrapped()
        what = content if isinstance(content, Path) else f"a value of type {type(content).__name__}"
        if isinstance(error, UnidentifiedImageError):
            why = "it is empty, or not in a format that can be read, such as JPEG, PNG or WebP"
        else:
            why = getattr(error, "strerror", None) or describe(error)
        unreadable = UnreadableImageError(
            f"Cannot read image {show(self.image_id)} from {what} ({why}). "
            "Give an undamaged image file, a PIL image or an array of pixels from 0 to 255, or from 0.0 to 1.0."
        )
        unreadable.fault = f"{what} ({why})"
        return unreadable


def is_base64_picture(text: str) -> bool:
    return _BASE64.match(text[:200]) is not None


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""  # which is then reported as a damaged image
