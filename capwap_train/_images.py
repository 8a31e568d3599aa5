"""The regions of the images that a user names, of the kind that a captioner was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from more_itertools import chunked

from capwap_eval._base.errors import InputError, show, some_of
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._base.progress import progress
from capwap_eval.toolkit import Input, Loader
from capwap_train._captioner.captioner import Captioner
from capwap_train._features.encoders import Encoder, encode_photos, list_photos, load_encoder
from capwap_train._features.store import Features, Regions, is_store
from capwap_train._ids import picture_keys

BATCH_SIZE = 256


def region_batches(
    place: Path, ids: Sequence[ImageId] | None, label: str, captioner: Captioner, model: str | None, device: str | None
) -> Iterator[Mapping[str, Regions]]:
    """From a photograph, a folder of them or a folder of features. A broken photograph is named and left out.

    `ids` are the wanted images, which the input called `label` names. None means all.
    """
    images: Mapping[str, Any] = stored_features(place, captioner) if is_store(place) else list_photos(place)
    if ids is not None:
        wanted = {image_key(image_id): image_id for image_id in ids}
        if missing := [show(image_id) for key, image_id in wanted.items() if key not in images]:
            raise InputError(
                f"{label} names images that {place} lacks: {some_of(missing)}. Add them, or remove the ids."
            )
        images = {key: images[key] for key in wanted}
    if is_store(place):
        batches = _in_batches(images)
    else:
        batches = filter(None, encode_photos(images, encoder_for(captioner, model, device)))
    if (first := next(batches, None)) is None:
        raise InputError(f"No image of {place} could be read. Name a folder of photographs or of their features.")
    return chain([first], batches)


def picture_ids(
    place: Path, ids: Sequence[ImageId], label: str, guide: Input | None, loader: Loader
) -> dict[ImageId, ImageId]:
    """For each id of the input called `label`, an id of its photograph or its features: itself where it is one."""
    features = Features(place) if is_store(place) else None
    are_files = features is None or features.source["kind"] != "bottom-up"
    keys, missing = picture_keys(
        loader, ids, list_photos(place) if features is None else features, label, guide, are_files
    )
    loader.check_columns()
    if missing:
        shown = some_of(list(map(show, missing)))
        raise InputError(f"{label} names images that {place} lacks: {shown}. Add them, or remove the ids.")
    return {image_id: image_id if image_key(image_id) == key else key for image_id, key in keys.items()}


def stored_features(folder: Path, captioner: Captioner) -> Features:
    features = Features(folder)
    captioner.check_features(features.width, features.source, folder)
    return features


def encoder_for(captioner: Captioner, model: str | None, device: str | None, option: str = "--model") -> Encoder:
    source = captioner.feature_source
    if source["kind"] == "bottom-up":
        raise InputError(
            "This captioner was trained on bottom-up features, which cannot be made from photographs here. "
            "Store the images' TSV file with `capwap-train features`, and name that folder."
        )
    if model is None and source["revision"].startswith("sha256-"):
        raise InputError(f"The features came from a model in the folder {source['model']}. Give its path as {option}.")
    name = model or f"{source['model']}@{source['revision']}"
    options = {key: source[key] for key in ("size", "grid", "regions", "pooled") if key in source}
    encoder = load_encoder(name, device, **options)
    captioner.check_features(encoder.width, encoder.source, name)
    return encoder


def _in_batches(features: Mapping[str, Regions]) -> Iterator[Mapping[str, Regions]]:
    with progress(len(features), "Working on features", "image") as bar:
        for batch in chunked(features.items(), BATCH_SIZE):
            yield dict(batch)
            bar.update(len(batch))
