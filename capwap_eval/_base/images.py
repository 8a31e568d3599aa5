"""Photographs, found by id and opened only when a metric asks."""

import base64
import hashlib
import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from more_itertools import map_reduce

from capwap_eval._base.errors import InputError, describe, raise_outside_cause, show
from capwap_eval._base.ids import IMAGE_EXTENSION, ImageId, extension_of, image_key

if TYPE_CHECKING:
    from PIL.Image import Image

# JPEG, PNG, GIF and WebP, as they start in base64.
_BASE64 = re.compile(r"(?:data:image/[\w.+-]+;base64,)?((?:/9j/|iVBORw0KGg|R0lGOD|UklGR)[\w+/=\s]{20,})\Z")


@dataclass(frozen=True, eq=False)
class ImageSource:
    image_id: ImageId
    content: Any
    """A path; a file's bytes, also in base64 or from a function; a PIL image; an array; or {"bytes", "path"}."""
    namesakes: tuple[Path, ...] = ()  # other files with the same id, which matter only if this image is asked for

    def open(self) -> "Image":
        from PIL import Image, ImageOps

        content = self._unwrapped()
        try:
            if isinstance(content, Image.Image):
                return content.convert("RGB")
            if isinstance(content, Path | bytes):
                with Image.open(io.BytesIO(content) if isinstance(content, bytes) else content) as image:
                    return ImageOps.exif_transpose(image).convert("RGB")
            return Image.fromarray(_pixels(content)).convert("RGB")
        except Exception as error:  # Pillow's decoders raise many kinds
            raise_outside_cause("Reading an image", error)
            raise self._unreadable(error) from error

    def digest(self) -> str:
        content = self._unwrapped()
        if isinstance(content, Path):
            try:
                content = content.read_bytes()
            except OSError as error:
                raise self._unreadable(error) from error
        return hashlib.sha256(content if isinstance(content, bytes) else self.open().tobytes()).hexdigest()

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
        content = self._unwrapped()
        what = content if isinstance(content, Path) else f"a {type(content).__name__}"
        return InputError(
            f"Cannot read image {show(self.image_id)} from {what} ({describe(error)}). "
            "Give an undamaged image file, a PIL image or an array of pixels from 0 to 255, or from 0.0 to 1.0."
        )


def is_base64_picture(text: str) -> bool:
    return _BASE64.match(text[:200]) is not None


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""  # which is then reported as a damaged image


def _pixels(array: Any) -> Any:
    """Bytes, height by width by colour, from an array or a tensor whose colours come first or last."""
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
    if pixels.dtype.kind not in "if":
        return pixels
    if pixels.dtype.kind == "f" and pixels.max() <= 1.001:
        pixels = pixels * 255
    elif pixels.dtype.kind == "f" and pixels.max() < 4:
        raise ValueError("its values look normalised for a model")
    if not -0.5 < pixels.min() <= pixels.max() < 255.5:
        raise ValueError("its values are out of range, as they are once normalised for a model")
    return pixels.round().astype(np.uint8)


def files_under(folder: Path) -> Iterator[Path]:
    """In order, through links, and without hidden files and folders."""
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        children[:] = [
            name for name in sorted(children) if name[0] != "." and Path(parent, name).resolve() not in visited
        ]
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")


def find_images(folder: Path) -> dict[str, ImageSource]:
    """The image files under a folder, keyed both by their path within it and by their name alone.

    Files that differ only in their extension are also keyed with it.
    """
    by_path: dict[str, list[Path]] = {}
    by_name: dict[str, list[Path]] = {}
    for path in files_under(folder):
        if IMAGE_EXTENSION.search(path.name):
            by_path.setdefault(image_key(path.relative_to(folder).as_posix()), []).append(path)
            by_name.setdefault(image_key(path.name), []).append(path)
    found = by_name | by_path
    for key, paths in list(found.items()):
        if len(paths) > 1 and len(twins := map_reduce(paths, lambda path: extension_of(path.name))) > 1:
            found |= {key + extension: each for extension, each in twins.items()}
    return {key: ImageSource(key, paths[0], tuple(paths[1:])) for key, paths in found.items()}
