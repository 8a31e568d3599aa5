"""Several systems' caption files: their names, and the images that they have in common."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from more_itertools import map_reduce

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, counted, show, some_of, warn
from capwap_eval._base.tables import printable
from capwap_eval._inputs.captions import Caption, Captions

_EXTENSION = re.compile(r"(?:\.(?:jsonl?|ndjson|csv|tsv|txt|parquet|xlsx))?(?:\.gz)?\Z", re.IGNORECASE)


def named_files(entries: Sequence[str], noun: str, folder: Path = Path()) -> dict[str, Path]:
    """Files of one name are told apart by their folders. Relative paths start from `folder`."""
    pairs = [_split(entry, folder) for entry in entries]
    stems = Counter(_stem(path) for name, path in pairs if name is None)
    found: dict[str, Path] = {}
    for name, path in pairs:
        own = name or (_stem(path) if stems[_stem(path)] == 1 else f"{path.absolute().parent.name}/{_stem(path)}")
        if (own := printable(own)) in found:
            raise InputError(
                f"Two {noun}s would both be called {show(own)}: {found[own]} and {path}. Name them, as in NAME={path}."
            )
        found[own] = path
    return found


def _split(entry: str, folder: Path) -> tuple[str | None, Path]:
    name, equals, rest = entry.partition("=")
    whole = folder / user_path(entry)
    # A sweep's files are called lr=0.1.json, so a file that exists is never split.
    is_named = equals and name.strip() and not os.path.lexists(whole)
    return (name.strip(), folder / user_path(rest)) if is_named else (None, whole)


def _stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name, count=1) or path.name


def on_common_images(systems: dict[str, Captions], common_images: bool) -> dict[str, Captions]:
    """Systems that were linked, sorted by image so that the order of a file has no effect."""
    covered = {name: {item.key: item.image_id for item in each.items} for name, each in systems.items()}
    every = {key: image_id for found in covered.values() for key, image_id in found.items()}
    common = {key for key in every if all(key in found for found in covered.values())}
    if len({each.length for each in systems.values()}) > 1:
        unkeyed = next(each.label for each in systems.values() if each.length is not None)
        raise InputError(f"{unkeyed} has no image ids and does not line up with the other systems. Give it ids.")
    if len(common) < len(every):
        gaps = [
            f"{systems[name].label} lacks {len(every) - len(found):,} "
            f"(such as {show(next(image_id for key, image_id in every.items() if key not in found))})"
            for name, found in sorted(covered.items(), key=lambda pair: len(pair[1]))
            if len(found) < len(every)
        ]
        problem = f"The systems cover different images. Of {len(every):,} in all, {some_of(gaps)}."
        if not common:
            raise InputError(
                f"{problem} They have none in common. Check that they are of one split, with the same ids."
            )
        if not common_images:
            raise InputError(f"{problem} Pass --common-images to use the {len(common):,} that all have.")
        warn(f"{problem} Using the {counted(len(common), 'image')} that all have.")
    return {
        name: replace(
            each,
            label=each.label + " (cut to the common images)" * (len(covered[name]) > len(common)),
            items=sorted((item for item in each.items if item.key in common), key=lambda item: (item.key, item.text)),
        )
        for name, each in systems.items()
    }


def by_image(captions: Captions) -> dict[str, list[Caption]]:
    return map_reduce(captions.items, lambda item: item.key)
