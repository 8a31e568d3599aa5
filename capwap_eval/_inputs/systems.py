"""Several systems' captions of the same images."""

from collections.abc import Mapping
from pathlib import Path

from capwap_eval._base.errors import InputError, counted, show, some_of, warn
from capwap_eval._inputs.captions import Caption, Captions, load_some_captions


def load_systems(files: Mapping[str, Path], common_images: bool) -> dict[str, Captions]:
    """Sorted by image, so that the order of a file has no effect."""
    systems = {name: load_some_captions(path) for name, path in files.items()}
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
    for name, each in systems.items():
        each.label += " (cut to the common images)" * (len(covered[name]) > len(common))
        each.items = sorted((item for item in each.items if item.key in common), key=lambda item: (item.key, item.text))
    return systems


def by_image(captions: Captions) -> dict[str, list[Caption]]:
    found: dict[str, list[Caption]] = {}
    for item in captions.items:
        found.setdefault(item.key, []).append(item)
    return found
