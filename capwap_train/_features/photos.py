"""A folder of photographs, encoded batch by batch. A broken one is named and skipped."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from more_itertools import chunked

from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._base.ids import IMAGE_EXTENSION, image_key
from capwap_eval._base.images import ImageSource, find_images
from capwap_eval._base.progress import progress
from capwap_train._features.encoders import Encoder
from capwap_train._features.store import Regions, writing


def list_photos(place: Path) -> dict[str, Path]:
    """By image key: from a file's name, or from its path within the folder where two have the same name."""
    if place.is_file() and IMAGE_EXTENSION.search(place.name):
        return {image_key(place.name): place}
    paths = sorted({path for source in find_images(place).values() for path in (source.content, *source.namesakes)})
    if not paths:
        raise InputError(f"There is no photograph in {place}. Name a folder of JPEG, PNG or other image files.")
    names = Counter(image_key(path.name) for path in paths)
    photos: dict[str, Path] = {}
    for path in paths:
        key = image_key(path.name if names[image_key(path.name)] == 1 else path.relative_to(place).as_posix())
        if photos.setdefault(key, path) != path:
            raise InputError(f"Both {photos[key]} and {path} would be image {show(key)}. Remove or rename one.")
    return photos


def encode_photos(photos: Mapping[str, Path], encoder: Encoder) -> Iterator[dict[str, Regions]]:
    with progress(len(photos), "Encoding photographs", "image") as bar:
        for batch in chunked(photos, encoder.batch_size):
            images = {}
            for key in batch:
                try:
                    images[key] = encoder.resized(ImageSource(key, photos[key]).open())
                except InputError as error:
                    warn(f"Skipped {photos[key]}: it cannot be read as an image ({error.__cause__}).")
            found = dict(zip(images, encoder.encode(list(images.values())), strict=True)) if images else {}
            for key, regions in found.items():
                if not np.isfinite(regions.vectors).all():
                    raise InputError(f"The features of {photos[key]} overflow 16 bits. Choose another --model.")
            yield found
            bar.update(len(batch))


def store_photos(photos: Mapping[str, Path], encoder: Encoder, folder: Path) -> int:
    """Add those that the folder lacks, and return how many were skipped."""
    sizes = {key: path.stat().st_size if path.exists() else 0 for key, path in photos.items()}
    with writing(folder, encoder.width, encoder.source) as store:
        wanted = {key: path for key, path in photos.items() if not store.has(key, sizes[key], str(path))}
        for found in encode_photos(wanted, encoder):
            store.append([(key, sizes[key], regions) for key, regions in found.items()])
        return sum(key not in store for key in photos)
