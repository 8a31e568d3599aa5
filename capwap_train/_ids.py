"""From the ids in a user's files to the keys of photographs and features, which have no extensions."""

from collections.abc import Iterable

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval.toolkit import Input, Loader


def picture_keys(
    loader: Loader, ids: Iterable[ImageId], pictures: Iterable[str], label: object, guide: Input | None, are_files: bool
) -> tuple[dict[ImageId, str], list[ImageId]]:
    """The key of each id's picture, and the ids that have none. `label` names the input that they came from."""
    ids = list(dict.fromkeys(ids))
    refuse_twins(ids, label)
    found = loader.link(ids, pictures, guide, are_files=are_files)
    return {image_id: str(key) for image_id, key in found.items()}, [each for each in ids if each not in found]


def refuse_twins(ids: Iterable[ImageId], label: object) -> None:
    """`score` tells pet.jpg from pet.png, but they would share their features."""
    first: dict[str, ImageId] = {}
    for image_id in ids:
        if str(other := first.setdefault(image_key(image_id), image_id)).strip() != str(image_id).strip():
            raise InputError(
                f"{label}: {show(other)} and {show(image_id)} differ only in their extension, which training does not "
                "tell apart. Rename one of the pictures, or spell them alike if they are one."
            )
