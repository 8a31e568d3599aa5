"""The Karpathy splits of COCO's images, from the files in which they are published."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capwap_eval._base.decoding import read_text
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import as_image_id, image_key
from capwap_eval._base.json_stream import stream_json

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {"train": "train", "restval": "train", "dev": "dev", "val": "dev", "valid": "dev", "test": "test"}


@dataclass
class Karpathy:
    listed: dict[str, str]  # by COCO id
    rest: str | None  # the split of the images that are not listed


def load_karpathy(paths: Sequence[Path], wanted: str) -> Karpathy:
    """From dataset_coco.json, or from lists of images whose file names say their split."""
    listed: dict[str, str] = {}
    for path in paths:
        for key, split in _from_json(path) if is_json(path) else _from_list(path):
            if listed.setdefault(key, split) != split:
                raise InputError(f"{path}: image {key} is in both {listed[key]} and {split}. Keep it in one.")
    found = set(listed.values())
    rest = "train" if found == {"dev", "test"} else None
    if wanted not in (*found, rest):
        raise InputError(
            f"No image of {', '.join(map(str, paths))} is in the {wanted} split. "
            "Give Karpathy's dataset_coco.json, or the lists of both the val and the test images."
        )
    return Karpathy(listed, rest)


def is_json(path: Path) -> bool:
    return ".json" in map(str.lower, path.suffixes)


def _from_json(path: Path) -> list[tuple[str, str]]:
    found = []
    for number, image in enumerate((each for key, each in stream_json(path) if key in ("images", None)), start=1):
        try:
            image_id = as_image_id(image.get("cocoid") or image["filename"])
            found.append((image_key(image_id), SPLIT_NAMES[image["split"]]))
        except (AttributeError, KeyError, TypeError, InputError):
            raise InputError(
                f"{path}, image {number}: not Karpathy's layout. Each image needs a cocoid or a filename, "
                "and a split of train, restval, val or test."
            ) from None
    return found


def _from_list(path: Path) -> list[tuple[str, str]]:
    splits = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", path.name.lower()) if word in SPLIT_NAMES}
    lines = read_text(path).splitlines()
    if len(splits) != 1:
        raise InputError(f"The name of {path} must say its split. Put one of train, val or test in it.")
    keys = {number: image_key(words[0]) for number, line in enumerate(lines, start=1) if (words := line.split())}
    for number, key in keys.items():
        if not key.isdigit():
            raise InputError(
                f"{path}, line {number}: {show(key)} is not a COCO image. Give one id or file name a line."
            )
    return [(key, min(splits)) for key in keys.values()]
