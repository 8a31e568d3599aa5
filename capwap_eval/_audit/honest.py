"""Choose each image's honest caption, which the attacks are set against."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from capwap_eval._base.errors import InputError, counted, show, some_of
from capwap_eval._base.text import has_words, sentence_form
from capwap_eval._core.evaluator import Evaluator
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Caption, Captions, LetterCache
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.unreadable import Faults, report_unreadable

_OTHERS = "The audit draws on the others."


def choose_honest(given: Captions, inputs: Mapping[str, ByImage], strict: bool) -> tuple[Captions, dict[str, ByImage]]:
    """One caption an image, and the inputs for those images. They are in hash order, so the first few are a sample."""
    for table in inputs.values():
        assembly.check_lines_up(given, table)
    tables = {name: table for name, table in inputs.items() if name in ANNOTATIONS}
    for table in tables.values():
        if not any(item.key in table.values for item in given.items):
            raise assembly.no_overlap(given, table)
    first = {item.key: item for item in reversed(given.items) if has_words(item.text)}
    if "references" in tables:
        references, letters = tables["references"], LetterCache()
        others = {
            key: tuple(text for text in references.values.get(key, ()) if not _is_in(text, item.text, letters))
            for key, item in first.items()
        }
        tables["references"] = replace(references, values={key: texts for key, texts in others.items() if texts})
    kept = [item for key, item in first.items() if all(key in table.values for table in tables.values())]
    lacking = f"lack a caption or {' or '.join(tables) or 'its words'} (the honest caption is not a reference)"
    if not kept:
        raise InputError(f"All the images of {given.label} {lacking}. Give two references an image, or captions too.")
    if left_out := len({item.key for item in given.items}) - len(kept):
        problem = f"{counted(left_out, 'image')} of {given.label} {lacking}."
        assembly.complain(problem, f"The audit draws on the other {len(kept):,}.", "Remove them", strict)
    kept.sort(key=lambda item: hashlib.sha256(item.key.encode()).digest())
    for name, table in tables.items():
        tables[name] = replace(table, values={item.key: table.values[item.key] for item in kept}, skipped=[])
    by_key = {name: replace(table, length=None, in_order=None) for name, table in {**inputs, **tables}.items()}
    return Captions(given.label, kept, None), by_key


def _is_in(reference: str, honest: str, letters: LetterCache) -> bool:
    """Whether it is the honest caption, or some of its sentences."""
    own, theirs = ({letters[each] for each in re.split(r"(?<=[.!?]) ", text)} for text in (honest, reference))
    return letters[reference] == letters[honest] or theirs <= own


def with_pictures(honest: Captions, loaded: Evaluator, is_needed: bool, limit: int) -> tuple[Captions, list[str]]:
    """Without the images whose picture is unreadable, or is needed and missing; and a note on them.

    Only as many pictures are read as will be audited.
    """
    settings, table = loaded.settings, loaded.tables.get("image")
    examples = assembly.build_examples(honest.items, {"image": table} if table else {}, {}, ())
    pairs = [(item, each.picture) for item, each in zip(honest.items, examples, strict=True)]
    lacking = [show(item.image_id) for item, picture in pairs if is_needed and not picture]
    if len(lacking) == len(pairs):
        if table:
            raise assembly.no_overlap(honest, table)
        return honest, []  # the reward says which metric needs them
    if lacking:
        problem = f"{counted(len(lacking), 'image')} of {honest.label} lack a picture: {some_of(lacking)}."
        assembly.complain(problem, _OTHERS, "Add the pictures", settings.strict)
        pairs = [pair for pair in pairs if pair[1]]
    faults: Faults = {}
    while found := settings.pictures.faults([picture for _, picture in pairs[:limit]]):
        faults |= found
        pairs = [pair for pair in pairs if pair[1] not in found]
    report_unreadable(faults, not any(picture for _, picture in pairs), _OTHERS, settings.reading)
    notes = [f"{counted(len(faults), 'picture')} could not be read."] if faults else []
    return replace(honest, items=[item for item, _ in pairs]), notes


def columns_by_image(captions: Captions, names: Collection[str], reading: Reading) -> dict[str, ByImage]:
    """The questions, references or objects that the caption records carry. An image has those of its first record."""
    tables = {}
    for name, table in assembly.tables_from_columns(captions, names, reading).items():
        assembly.check_usable(name, table, reading.strict)
        values = {captions.items[int(position)].key: value for position, value in reversed(table.values.items())}
        tables[name] = replace(table, values=values, spellings=captions.spellings, length=captions.length)
    return tables


def first_references(references: ByImage | None, count: int) -> Captions:
    if references is None:
        raise InputError(
            "An audit needs an honest caption for each image. Pass references= or --references, whose first is used; "
            "or captions= or --captions."
        )
    texts = {
        key: " ".join(map(sentence_form, x[:count])) if count > 1 else x[0] for key, x in references.values.items()
    }
    items = [Caption(key, references.spellings[key], text, text, {}) for key, text in texts.items()]
    in_order = first_references(references.in_order, count) if references.in_order else None
    return Captions(references.label, items, references.length, origin=references.origin, in_order=in_order)
