"""Divide captioned images into train, dev and test: as a published file says, or by holding out pairs of objects."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from capwap_eval import score
from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import InputError, counted, show, warn
from capwap_eval._base.ids import ImageId, as_image_id, image_key
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.karpathy import SPLITS, is_json, load_karpathy
from capwap_eval._base.records import write_records
from capwap_eval.toolkit import Loader
from capwap_train._ids import refuse_twins

FORMAT, FORMAT_VERSION = "capwap-split", 1
FILES = {"summary": "split.json", **{split: f"captions_{split}.json" for split in SPLITS}}
_ROBUST_KEYS = {"train_id": "train", "val_id": "dev", "test_id": "test"}

Split = tuple[dict[str, str], list[tuple[str, str]]]
"""The part of each image, and the pairs of objects that were held out."""


def read_captions(paths: Sequence[Path], loader: Loader) -> tuple[dict[str, list[str]], dict[str, ImageId]]:
    """Each image's captions, and its id as it was written, both by key."""
    captions: dict[str, list[str]] = {}
    ids = {}
    for path in paths:
        table = loader.load("captions", path)
        refuse_twins(table, path)
        for image_id, texts in table.items():
            key = image_key(image_id)
            if captions.setdefault(key, list(texts)) != list(texts):
                raise InputError(f"{path}: image {show(key)} has other captions in an earlier file. Keep one set.")
            ids[key] = image_id
    return captions, ids


def published_split(paths: Sequence[Path], images: Sequence[str]) -> Split:
    """Karpathy's standard split, or the robust one of Lu et al. 2018."""
    listed, rest = _read_robust(paths[0]) if len(paths) == 1 and is_json(paths[0]) else {}, None
    if not listed:
        karpathy = load_karpathy(paths, "test")
        listed, rest = karpathy.listed, karpathy.rest
    if not any(key in listed for key in images):
        raise InputError(
            f"{paths[0]} lists none of the captions' images: it has {show(min(listed))}, "
            f"and they have {show(images[0])}. Give the split file of the same dataset."
        )
    found = {key: split for key in images if (split := listed.get(key, rest))}
    if len(found) < len(images):
        warn(f"{paths[0]} does not list {counted(len(images) - len(found), 'image')}; they are left out.")
    return found, []


def _read_robust(path: Path) -> dict[str, str]:
    """Empty if the file has another layout."""
    listed: dict[str, str] = {}
    for name, entry in stream_json(path):
        if name in ("images", None):
            break
        if split := _ROBUST_KEYS.get(str(name)):
            try:
                key = image_key(as_image_id(entry["img_id"]))
            except (KeyError, TypeError, InputError):
                raise InputError(f'{path}: {name} holds {show(entry)}. Give entries like {{"img_id": 42}}.') from None
            if listed.setdefault(key, split) != split:
                raise InputError(f"{path}: image {key} is in both {listed[key]} and {split}. Keep it in one.")
    return listed


def read_labels(path: Path, ids: Mapping[str, ImageId], guides: Sequence[Path], loader: Loader) -> dict[str, Any]:
    """The objects of each image, under the key of its captions. The `guides` are the files of those."""
    table = loader.load("objects", path)
    labels: dict[str, Any] = {}
    refuse_twins(table, path)
    for guide in guides:
        found = loader.link(table, ids.values(), guide, are_files=False)
        labels |= {image_key(own): table[image_id] for image_id, own in found.items()}
    if not labels:
        raise InputError(f"{path} labels none of the captions' images. Give the same dataset's objects.")
    return labels


def named_objects(
    captions: Mapping[str, list[str]], labels: Mapping[str, Sequence[str]] | None
) -> dict[str, list[str]]:
    """The objects that an image's captions name; with labels, only those that are labelled too."""
    joined = {key: ". ".join(texts) for key, texts in captions.items()}
    if labels is None:
        report = score(joined, references=captions, metrics="object_recall", extract="none")
    else:
        report = score(
            joined, objects={key: labels.get(key, ()) for key in joined}, metrics="object_recall", extract="none"
        )
    named: dict[str, list[str]] = {key: [] for key in joined}
    for finding in report.evidence("object_recall"):
        named[finding["image_id"]] += [finding["object"]] * finding["named"]
    return named


def robust_split(objects: Mapping[str, Sequence[str]], dev: int, test: int, seed: int) -> Split:
    """Hold out every image of a pair, the rarest pairs first, while each object keeps half of its images."""
    with_pair = defaultdict(set)
    for key, names in objects.items():
        for pair in combinations(sorted(set(names)), 2):
            with_pair[pair].add(key)
    spare = {name: count // 2 for name, count in Counter(name for each in objects.values() for name in each).items()}
    held: set[str] = set()
    pairs = []
    for pair in sorted(with_pair, key=lambda pair: (len(with_pair[pair]), pair)):
        cost = Counter(name for key in with_pair[pair] - held for name in objects[key])
        if len(held) < dev + test and all(count <= spare[name] for name, count in cost.items()):
            held |= with_pair[pair]
            pairs.append(pair)
            spare |= {name: spare[name] - count for name, count in cost.items()}
    if len(held) < dev + test:
        raise InputError(
            f"Only {counted(len(held), 'image')} of {len(objects):,} can be held out by their pairs of objects, and "
            f"{dev + test:,} are wanted. Lower --dev and --test, or name more kinds of object with --objects."
        )
    for_dev = set(random.Random(seed).sample(sorted(held), dev))
    return {key: "dev" if key in for_dev else "test" if key in held else "train" for key in objects}, pairs


def write_split(captions: dict[str, list[str]], ids: dict[str, ImageId], split: Split, out: Path) -> dict[str, int]:
    """The number of images in each part."""
    of_image, pairs = split
    parts = {name: [key for key, each in of_image.items() if each == name] for name in SPLITS}
    for name, keys in parts.items():
        records = ({"image_id": ids[key], "caption": text} for key in keys for text in captions[key])
        write_records(out / FILES[name], records)
    counts = {name: len(keys) for name, keys in parts.items()}
    summary = {"format": FORMAT, "format_version": FORMAT_VERSION, "images": counts, "held_out_pairs": pairs}
    write_atomically(out / FILES["summary"], [json.dumps(summary), "\n"])
    return counts
