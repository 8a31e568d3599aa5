"""Well-known JSON layouts, turned into plain records."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from capwap_eval._base.errors import InputError
from capwap_eval._inputs.columns import OBJECTS, QUESTIONS, Schema, is_record

_WRAPPERS = ("annotations", "captions", "results", "predictions", "questions", "references", "data", "records", "items")


def unwrap(document: Mapping[Any, Any], schema: Schema) -> list[Any] | None:
    """The records inside a document of a known layout, or None if it is not one."""
    images = document.get("images")
    if schema is OBJECTS and "categories" in document and "annotations" in document:
        return _coco_instances(document)
    if _holds_records(images) and "sentences" in images[0] and schema is not QUESTIONS:
        return _karpathy(images)
    if "image_id" in document:
        return None
    for key in (*_WRAPPERS, "images"):
        if _holds_records(records := document.get(key)) and (key == "annotations" or is_record(schema, records[0])):
            return list(records)
        if key == "annotations" and isinstance(records, list):
            return []
    return None


def _holds_records(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _coco_instances(document: Mapping[Any, Any]) -> list[Any]:
    where = "the lists of categories and images"
    try:
        names = {category["id"]: category["name"] for category in document["categories"]}
        # An image that is listed and has no annotation is known to hold none of the objects.
        objects: dict[Any, list[Any]] = {image["id"]: [] for image in document.get("images", [])}
        for number, annotation in enumerate(document["annotations"], start=1):
            where = f"annotation {number}"
            objects.setdefault(annotation["image_id"], []).append(names[annotation["category_id"]])
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{where}: not COCO's instances layout ({error!r}). Each annotation needs an image_id, and a category_id "
            "that is listed, with its name, under categories."
        ) from None
    return [{"image_id": image_id, "objects": found} for image_id, found in objects.items()]


def _karpathy(images: list[Any]) -> list[Any]:
    records = []
    for number, image in enumerate(images, start=1):
        try:
            image_id = image["cocoid"] if "cocoid" in image else image["filename"]
            split = {"split": image["split"]} if "split" in image else {}
            records += [{"image_id": image_id, "caption": sentence["raw"], **split} for sentence in image["sentences"]]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"image {number}: not Karpathy's layout ({error!r}). "
                "Each image needs a cocoid or a filename, and sentences with their raw text."
            ) from None
    return records
