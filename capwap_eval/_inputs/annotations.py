"""What captions are scored against: questions, references and objects."""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, as_image_id
from capwap_eval._base.text import clean_text, has_words, normalise_answer
from capwap_eval._inputs.columns import OBJECTS, QUESTIONS, REFERENCES, TRAIN_CAPTIONS, is_missing
from capwap_eval._inputs.examples import Example, QAPair
from capwap_eval._inputs.sources import Input, Source, as_list, open_source

SCHEMAS = {schema.argument: schema for schema in (QUESTIONS, REFERENCES, OBJECTS)}

Skip = Callable[[str], None]


@dataclass
class ByImage:
    """One input's content for each image, by image key."""

    label: str
    values: dict[str, Any]
    spellings: Mapping[str, ImageId]
    length: int | None  # the length of the outer list, where entries are by position; None where they have ids
    skipped: list[str] = field(default_factory=list)  # the place of each unusable item that was left out, and why


def load_annotations(name: str, data: Any) -> ByImage:
    return data if isinstance(data, ByImage) else read_annotations(open_source(data, SCHEMAS[name]))


def read_annotations(source: Source) -> ByImage:
    parsers: dict[str, Callable[[Any, Source, Skip], list[Any]]] = {"qa_pairs": _questions_in, "objects": _objects_in}
    parse: Callable[[Any, Source, Skip], list[Any]] = parsers.get(source.schema.argument, _references_in)
    skipped: list[str] = []

    def parse_entry(entry: Any, index: int) -> list[Any] | None:
        if type(entry) is not dict and is_missing(entry):
            return None
        return parse(entry, source, lambda reason: skipped.append(f"{source.place(index)}: {reason}"))

    collected: dict[str, list[Any]] = {}
    for key, _, found in source.parse(parse_entry):
        # No objects is a fact about an image; no questions or references is a gap.
        if found or (found is not None and source.schema is OBJECTS):
            collected.setdefault(key, []).extend(found)
    values = {
        key: tuple(dict.fromkeys(found) if source.schema is OBJECTS else found) for key, found in collected.items()
    }
    return ByImage(source.label, values, source.spellings, len(source.entries) if source.ids is None else None, skipped)


def load_references(data: Input) -> list[tuple[str, ...]]:
    """Read each image's references, without its id, from `data` in any form that `score` takes.

    >>> load_references({1: ["A dog.", "A puppy."], 2: ["A cat."]})
    [('A dog.', 'A puppy.'), ('A cat.',)]
    """
    table = load_annotations("references", data)
    if not table.values:
        raise InputError(f"{table.label} has no usable reference. Give at least one.")
    return list(table.values.values())


def load_train_captions(data: Any) -> tuple[str, ...]:
    table = read_annotations(open_source(data, TRAIN_CAPTIONS))
    if not table.values:
        raise InputError(f"{table.label} has no training caption. Give at least one, or leave it out.")
    return tuple(text for texts in table.values.values() for text in texts)


def references_in(value: Any) -> tuple[str, ...]:
    """The references that one record of another input carries. Blank ones are passed over."""
    source = Source("references", REFERENCES, [])
    return () if is_missing(value) else tuple(_references_in(value, source, lambda _: None))


def group_name(value: Any) -> str | None:
    return None if is_missing(value) else _short_text(str(value) if isinstance(value, bool) else value, "group") or None


def caption_group(example: Example) -> str | None:
    try:
        return group_name(example.fields.get("group"))
    except InputError as error:
        raise InputError(f"The caption of image {show(example.image_id)}: {error}") from None


def _items(value: Any) -> list[Any]:
    items = as_list(value)
    return [value] if items is None else items


def _references_in(entry: Any, source: Source, skip: Skip) -> list[str]:
    texts = []
    for item in [entry] if type(entry) is dict else _items(entry):
        is_record = type(item) is dict or (type(item) is not str and isinstance(item, Mapping))  # the last is slow
        value = source.value(item, "references") if is_record else item
        for each in [value] if type(value) is str else _items(value):
            text = clean_text(source.value(each, "references") if type(each) is dict else each, "reference")
            if has_words(text):
                texts.append(text)
            else:
                skip(f"the reference {show(text)} has no words")
    return texts


def _objects_in(entry: Any, source: Source, skip: Skip) -> list[str]:
    values = [source.value(item, "objects") if isinstance(item, Mapping) else item for item in _items(entry)]
    names = [clean_text(name, "object's name") for value in values for name in _items(value)]
    return [name for name in names if name]


def _questions_in(entry: Any, source: Source, skip: Skip) -> list[QAPair]:
    items = _items(entry)
    if items and isinstance(items[0], str):  # a lone (question, answers) pair
        items = [entry]
    pairs = []
    for item in items:
        pair = _question(item, source)
        if not has_words(pair.question):
            skip(f"the question {show(pair.question)} has no words")
        elif not pair.answers:
            skip(f"the question {show(pair.question)} has no answer beyond articles and punctuation")
        else:
            pairs.append(pair)
    return pairs


def _question(item: Any, source: Source) -> QAPair:
    group = question_id = None
    if isinstance(item, QAPair):
        question, answers, group, question_id = item.question, item.answers, item.group, item.question_id
    elif isinstance(item, Mapping):
        question, answers = source.value(item, "question"), source.value(item, "answers")
        group, question_id = source.value(item, "group"), source.value(item, "question_id")
    elif (pair := as_list(item)) and len(pair) == 2 and not _are_two_questions(pair):
        question, answers = pair
    else:
        raise InputError(
            f'{show(item)} is not a question with its answers. Give {{"question": ..., "answers": [...]}} '
            "or a (question, answers) pair."
        )
    usable = tuple(text for text in answer_texts(answers) if has_words(text) and normalise_answer(text))
    return QAPair(clean_text(question, "question"), usable, group_name(group), _question_id(question_id))


def _are_two_questions(pair: list[Any]) -> bool:
    return all(isinstance(each, str) and len(each.split()) > 1 and each.rstrip().endswith("?") for each in pair)


def answer_texts(answers: Any) -> list[str]:
    """Also VQA's [{"answer": ...}] and SQuAD's {"text": [...]}."""
    values = [
        each.get("answer", each.get("text", each)) if isinstance(each, Mapping) else each for each in _items(answers)
    ]
    return [_short_text(each, "answer") for value in values for each in _items(value) if not is_missing(each)]


def _short_text(value: Any, what: str) -> str:
    """Answers and groups may be numbers, which a data frame may hold as floats."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = str(value).removesuffix(".0")
    return clean_text(value, what)


def _question_id(value: Any) -> ImageId | None:
    try:
        return as_image_id(value)
    except InputError:  # it is only passed on, so a blank one does no harm
        return None
