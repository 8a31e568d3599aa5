"""Each image's honest caption, with references that do not hold it."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._base.text import has_words
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Caption, Captions, LetterCache, load_some_captions
from capwap_eval._inputs.coverage import no_overlap
from capwap_eval._inputs.sources import Input


def choose_honest(
    captions: Input | None, annotations: Mapping[str, ByImage], strict: bool
) -> tuple[Captions, dict[str, ByImage]]:
    """One caption an image, and those images' annotations. They are in hash order, so the first few are a sample."""
    tables = dict(annotations)
    given = _first_references(tables.get("references")) if captions is None else load_some_captions(captions)
    for table in tables.values():
        assembly.check_lines_up(given, table)
        if not any(item.key in table.values for item in given.items):
            raise no_overlap(given, table)
    first = {item.key: item for item in reversed(given.items) if has_words(item.text)}
    if "references" in tables:
        tables["references"] = _without(tables["references"], first)
    kept = [item for key, item in first.items() if all(key in table.values for table in tables.values())]
    lacking = f"lack a caption or {' or '.join(tables) or 'its words'} (the honest caption is not a reference)"
    if not kept:
        raise InputError(f"All the images of {given.label} {lacking}. Give two references an image, or captions too.")
    if left_out := len({item.key for item in given.items}) - len(kept):
        if strict:
            raise InputError(
                f"{counted(left_out, 'image')} of {given.label} {lacking}. Remove them, or turn strict off."
            )
        warn(f"{counted(left_out, 'image')} of {given.label} {lacking}. The audit draws on the other {len(kept):,}.")
    kept.sort(key=lambda item: hashlib.sha256(item.key.encode()).digest())
    tables = {
        name: replace(table, values={item.key: table.values[item.key] for item in kept}, length=None, skipped=[])
        for name, table in tables.items()
    }
    return Captions(given.label, kept, None), tables


def _first_references(references: ByImage | None) -> Captions:
    if references is None:
        raise InputError(
            "An audit needs an honest caption for each image. Pass references= or --references, whose first is used; "
            "or captions= or --captions."
        )
    items = [Caption(key, references.spellings[key], each[0], each[0], {}) for key, each in references.values.items()]
    return Captions(references.label, items, references.length)


def _without(references: ByImage, honest: dict[str, Caption]) -> ByImage:
    letters = LetterCache()
    others = {
        key: tuple(text for text in references.values.get(key, ()) if letters[text] != letters[item.text])
        for key, item in honest.items()
    }
    return replace(references, values={key: texts for key, texts in others.items() if texts})
