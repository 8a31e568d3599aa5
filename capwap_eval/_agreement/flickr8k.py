"""Flickr8k's two sets of ratings (Hodosh et al. 2013), by the protocols of Hessel et al. 2021."""

from collections.abc import Iterator
from pathlib import Path

from capwap_eval._agreement.rated import Rated, RatedSet, rated
from capwap_eval._base.decoding import read_text
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.text import clean_text

CAPTIONS = "Flickr8k.token.txt"


def expert(captions: Path, judgements: Path, protocol: str) -> RatedSet:
    items = list(_judged(captions, judgements, slice(2, 5)))
    kept = [item for item in items if item.caption.text not in (item.references or ())]
    note = f"{len(items) - len(kept):,} pairs whose caption is one of the image's references were dropped."
    return RatedSet(kept, ("rating",), "kendall_c", [note])


def crowdflower(captions: Path, judgements: Path, protocol: str) -> RatedSet:
    items = list(_judged(captions, judgements, slice(2, 3)))  # the share of yes
    judged = {(item.caption.key, item.caption.text) for item in items}
    for item in items:
        item.references = tuple(text for text in item.references or () if (item.caption.key, text) not in judged)
    note = "A reference that was rated for its own image is left out of that image's references."
    return RatedSet(items, ("rating",), "kendall_b", [note])


def _judged(captions: Path, judgements: Path, ratings: slice) -> Iterator[Rated]:
    texts, references = {}, dict[str, tuple[str, ...]]()
    for place, (name, text) in _lines(captions, 2, "a caption's name, such as 1.jpg#0, and its text"):
        try:
            texts[name] = clean_text(text, "caption")
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    for name, text in texts.items():
        image = name.rpartition("#")[0]
        references[image] = (*references.get(image, ()), text)
    for place, cells in _lines(judgements, 5, "an image, a caption's name and three numbers"):
        image, name = cells[:2]
        try:
            if image not in references or name not in texts:
                unknown = name if image in references else image
                raise InputError(f"{show(unknown)} is not in {captions}. Use the files of one release, whole.")
            yield rated(image, texts[name], references[image], {"rating": cells[ratings]})
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def _lines(path: Path, width: int, meaning: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n"), start=1):
        cells = line.strip().split(maxsplit=width - 1)
        if cells and len(cells) != width:
            raise InputError(f"{path}, line {number}: {show(line)} is not {meaning}. Mend or remove the line.")
        if cells:
            yield f"{path}, line {number}", cells
