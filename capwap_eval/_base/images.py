"""Photographs, found by id and opened only when a metric asks."""

import hashlib
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from capwap_eval._base.errors import InputError, describe, show
from capwap_eval._base.ids import IMAGE_EXTENSION, ImageId, image_key

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True, eq=False)
class ImageSource:
    image_id: ImageId
    content: Any  # a path, the bytes of an image file, a PIL image, an array, or a dataset's {"bytes", "path"}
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
            return Image.fromarray(np.asarray(content)).convert("RGB")
        except Exception as error:  # Pillow's decoders raise many kinds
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
        if isinstance(content, Mapping):
            content = content.get("bytes") or content.get("path")
        return Path(content) if isinstance(content, str | os.PathLike) else content

    def _unreadable(self, error: Exception) -> InputError:
        content = self._unwrapped()
        what = content if isinstance(content, Path) else f"a {type(content).__name__}"
        return InputError(
            f"Cannot read image {show(self.image_id)} from {what} ({describe(error)}). "
            "Give an undamaged image file, a PIL image or an array of bytes, height by width by colour."
        )


def find_images(folder: Path) -> dict[str, ImageSource]:
    """The image files under a folder, keyed both by their path within it and by their name alone."""
    by_path: dict[str, list[Path]] = {}
    by_name: dict[str, list[Path]] = {}
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        children[:] = [
            name for name in sorted(children) if name[0] != "." and Path(parent, name).resolve() not in visited
        ]
        for name in sorted(names):
            if IMAGE_EXTENSION.search(name) and name[0] != ".":
                path = Path(parent, name)
                by_path.setdefault(image_key(path.relative_to(folder).as_posix()), []).append(path)
                by_name.setdefault(image_key(name), []).append(path)
    return {key: ImageSource(key, paths[0], tuple(paths[1:])) for key, paths in (by_name | by_path).items()}
