"""A split file that lists a dataset's own image ids, as those that the CapWAP authors publish for GQA and VizWiz do."""

from collections.abc import Sequence
from pathlib import Path

from capwap_eval._base.errors import InputError, errors_about, show
from capwap_eval._base.ids import as_image_id, image_key
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.karpathy import SPLIT_NAMES, is_json


def load_own_splits(paths: Sequence[Path]) -> dict[str, str] | None:
    """Each image's split, from {"train": [ids], "val": [...], "test": [...]}. None for files of another layout."""
    found: dict[str, str] = {}
    for name, image in stream_json(paths[0]) if len(paths) == 1 and is_json(paths[0]) else ():
        if name not in SPLIT_NAMES and not found:
            return None
        with errors_about(paths[0]):
            if name is None or name not in SPLIT_NAMES:
                raise InputError(f"there is no split called {show(name)}. List the ids under train, val and test.")
            if found.setdefault(key := image_key(as_image_id(image)), SPLIT_NAMES[name]) != SPLIT_NAMES[name]:
                raise InputError(f"image {key} is in both {found[key]} and {SPLIT_NAMES[name]}. Keep it in one.")
    return found or None
