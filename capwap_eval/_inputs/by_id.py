"""The toolkit's readers, for code that wants an input itself and not a score."""

from typing import Any, Literal

from capwap_eval._base.errors import InputError, chosen_from
from capwap_eval._base.ids import ImageId
from capwap_eval._inputs import annotations
from capwap_eval._inputs.captions import load_some_captions
from capwap_eval._inputs.columns import QUESTIONS, REFERENCES
from capwap_eval._inputs.coverage import check_usable
from capwap_eval._inputs.sources import Input, open_source


def load_annotations(kind: Literal["qa_pairs", "references", "objects"], data: Input) -> dict[ImageId, tuple[Any, ...]]:
    """Read each image's questions, references or objects, as `score` reads them.

    Args:
        kind: The argument of `score` that `data` would be given as.
        data: A path, a mapping by image id, or records that each have an image id.

    Returns:
        For each image id, as it was written, its `QAPair`s or its texts. Unusable items are left out with a warning.

    Raises:
        InputError: The data is faulty, has no image ids, or has nothing usable.

    Example:
        >>> load_annotations("references", [{"image_id": 7, "caption": "A dog."}])
        {7: ('A dog.',)}
    """
    table = annotations.load_annotations(chosen_from(annotations.SCHEMAS, kind, "kind of annotation"), data)
    if table.length is not None or not table.values:
        raise InputError(f"{table.label} has nothing usable by image id. Give records that each have an image_id.")
    check_usable(kind, table, strict=False)
    return {table.spellings[key]: values for key, values in table.values.items()}


def load_captions(data: Input) -> list[tuple[ImageId, str]]:
    """Read captions, as `score` reads them.

    Args:
        data: A path, a mapping by image id, or records that each have an image id.

    Returns:
        Each caption's image id and text, both as they were written, in the order of the data.

    Raises:
        InputError: The data is faulty, has no image ids, or has no caption.

    Example:
        >>> load_captions({7: ["A dog.", "A cat."]})
        [(7, 'A dog.'), (7, 'A cat.')]
    """
    captions = load_some_captions(data)
    if captions.length is not None:
        raise InputError(f"{captions.label} names no image. Give each caption its image_id.")
    return [(item.image_id, item.written) for item in captions.items]


def load_image_ids(data: Input) -> list[ImageId]:
    """List the images that some captions, references or questions are about.

    Args:
        data: A path, a mapping by image id, or records that each have an image id.

    Returns:
        Each image's id once, as it was written, in the order of the data.

    Raises:
        InputError: The data is faulty, or names no image.

    Example:
        >>> load_image_ids([{"image_id": 7, "caption": "A dog."}, {"image_id": 7, "caption": "A cat."}])
        [7]
    """
    try:
        source = open_source(data, REFERENCES)
    except InputError:
        source = open_source(data, QUESTIONS)
    if source.ids is None or not list(source.parse(lambda entry, index: None)):
        raise InputError(f"{source.label} names no image. Give captions or questions with an image_id each.")
    return list(source.spellings.values())
