"""Which questions are kept: those that a caption could answer, on images that do not leak between splits."""

import functools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from capwap_eval._base.errors import InputError
from capwap_eval._base.ids import as_image_id, image_key
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.karpathy import Karpathy
from capwap_eval._base.text import has_words, normalise_answer
from capwap_eval._core.extensions import Dataset

_REFUSED = {"yes": "yes_no", "no": "yes_no", **dict.fromkeys(("none", "unanswerable", "unsuitable"), "unanswerable")}


def usable_answers(answers: Iterable[str]) -> tuple[list[str], str | None]:
    """The distinct answers that pass; and unless they are the majority, the commonest fault of the rest."""
    distinct: dict[str, str] = {}
    for answer in answers:
        distinct.setdefault(answer.casefold(), answer)
    faults = {answer: _fault(answer) for answer in distinct.values()}
    passed = [answer for answer, fault in faults.items() if fault is None]
    if 2 * len(passed) > len(distinct):
        return passed, None
    return passed, Counter(filter(None, faults.values())).most_common(1)[0][0] if distinct else "no_answer"


@functools.lru_cache(maxsize=2**16)
def _fault(answer: str) -> str | None:
    words = " ".join(normalise_answer(answer))
    if any(map(str.isdigit, answer)):
        return "digits"
    return _REFUSED.get(words) if has_words(words) else "no_words"


def load_coco_ids(path: Path) -> dict[str, int | None]:
    """From Visual Genome's image_data.json: each image's COCO id, or None."""
    found = {}
    for number, (_, image) in enumerate(stream_json(path), start=1):
        try:
            own, coco = image["image_id"] if "image_id" in image else image["id"], image["coco_id"]
            found[image_key(as_image_id(own))] = None if coco is None else int(image_key(as_image_id(coco)))
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{path}, image {number}: it needs an image_id and a coco_id. Give Visual Genome's image_data.json."
            ) from None
    if not any(found.values()):
        raise InputError(f"{path} gives no image a COCO id. Give Visual Genome's image_data.json.")
    return found


def split_of(dataset: Dataset, own: str | None, coco_id: object, karpathy: Karpathy | None) -> str | None:
    """A split, a reason to drop the question, or None where nothing says."""
    if karpathy is None or coco_id is None:
        return own
    theirs = karpathy.listed.get(str(coco_id), karpathy.rest)
    if theirs is None:
        return "not_in_split_file"
    if dataset.images == "visual_genome" and dataset.leaks == "drop":
        return own and ("leak" if (own == "train") != (theirs == "train") else theirs)
    return theirs
