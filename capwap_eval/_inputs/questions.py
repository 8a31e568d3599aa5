"""Questions with their gold answers, however the answers are written."""

import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, as_image_id
from capwap_eval._base.text import clean_text, has_words, normalise_answer
from capwap_eval._inputs.columns import as_list, is_missing, simplified
from capwap_eval._inputs.examples import QAPair
from capwap_eval._inputs.headers import list_cell, whole_number
from capwap_eval._inputs.printed import printed_list, printed_texts, printed_value
from capwap_eval._inputs.sources import Source

Skip = Callable[[str], None]

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_LABELLED = re.compile(r"\(?([A-Za-z])(?:[.):]\s*|\Z)(.*)", re.DOTALL)
_POSITION = re.compile(r"-?\d{1,6}")


def questions_in(entry: Any, source: Source, skip: Skip) -> list[QAPair]:
    items = items_in((printed_list(entry) or entry) if isinstance(entry, str) else entry)
    if items and isinstance(items[0], str):  # a lone (question, answers) pair
        items = [items if len(items) == 2 else entry]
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


def items_in(value: Any) -> list[Any]:
    items = as_list(value)
    return [value] if items is None else items


def group_name(value: Any) -> str | None:
    return None if is_missing(value) else _short_text(str(value) if isinstance(value, bool) else value, "group") or None


def answer_texts(answers: Any) -> list[str]:
    """Also VQA's [{"answer": ...}] and SQuAD's {"text": [...]}."""
    return [_short_text(each, "answer") for each in _answers_in(answers)]


def _answers_in(answers: Any) -> list[Any]:
    items = [item for each in items_in(answers) for item in _unprinted(each)]
    values = [each.get("answer", each.get("text", each)) if isinstance(each, Mapping) else each for each in items]
    return [each for value in values for each in items_in(value) if not is_missing(each)]


def _unprinted(value: Any) -> list[Any]:
    if not isinstance(value, str):
        return [value]
    if value.startswith("{") and isinstance(mapping := printed_value(value), Mapping):
        return [mapping]
    return next((items for items in (printed_list(value), printed_texts(value)) if items is not None), [value])


def _question(item: Any, source: Source) -> QAPair:
    group = question_id = None
    answers: Any
    if isinstance(item, QAPair):
        question, answers, group, question_id = item.question, item.answers, item.group, item.question_id
    elif isinstance(item, Mapping):
        question, answers = source.value(item, "question"), source.value(item, "answers")
        group, question_id = source.value(item, "group"), source.value(item, "question_id")
        if choices := _choices_in(item, source):
            answers = _looked_up(_answers_in(answers), choices, item, source)
    elif (pair := as_list(item)) and len(pair) == 2 and not _are_two_questions(pair):
        question, answers = pair
    else:
        raise InputError(
            f'{show(item)} is not a question with its answers. Give {{"question": ..., "answers": [...]}} '
            "or a (question, answers) pair."
        )
    usable = tuple(text for text in answer_texts(answers) if has_words(text) and normalise_answer(text))
    return QAPair(clean_text(question, "question"), usable, group_name(group), _question_id(question_id))


def _choices_in(record: Mapping[Any, Any], source: Source) -> dict[str, str]:
    """Each choice's text, by its letter."""
    value = source.value(record, "choices")
    if isinstance(value, str):
        value = printed_value(value) or list_cell(value, short_items=True)
    elif is_missing(value):  # a column for each
        value = {letter: record[letter] for letter in _LETTERS if letter in record} if "B" in record else {}
    if isinstance(value, Mapping) and "text" in value:
        value = value["text"]
    if isinstance(value, Mapping):
        given = {str(key).upper(): each for key, each in value.items() if not is_missing(each) and each != ""}
        return {key: _short_text(each, "choice") for key, each in given.items()}
    texts = [_short_text(each, "choice") for each in items_in(value)]
    letters = [*_LETTERS, *map(str, range(len(_LETTERS), len(texts)))]
    labels = [_LABELLED.fullmatch(text) for text in texts]
    if all(label and label[2] and label[1].upper() == letter for label, letter in zip(labels, letters, strict=False)):
        texts = [label[2] for label in labels if label]  # "A. red"
    return dict(zip(letters, texts, strict=False))


def _looked_up(answers: list[Any], choices: Mapping[str, str], record: Mapping[Any, Any], source: Source) -> list[Any]:
    """A letter or a position, counted from 0, stands for that choice."""
    name = simplified("".join(map(str, source.columns(record)["answers"])))
    if name == "directanswers":  # A-OKVQA's, which people typed without seeing the choices
        return answers
    return [_choice(each, choices, name.endswith(("idx", "index")), source) for each in answers]


def _choice(answer: Any, choices: Mapping[str, str], is_position: bool, source: Source) -> Any:
    if isinstance(answer, bool):
        return answer
    text, texts = _short_text(answer, "answer"), list(choices.values())
    is_a_choice = text in texts
    if not is_a_choice:
        text = whole_number(text)
    if _POSITION.fullmatch(text):
        if not 0 <= int(text) < len(texts):
            if is_a_choice:
                return text
            raise InputError(
                f"the answer {text} is neither one of the choices {show(texts)} nor the position of one. "
                "Count from 0, or give the choice's letter or its text."
            )
        if is_a_choice and texts[int(text)] != text and not is_position:
            is_position = not isinstance(answer, str)
            source.reading.doubt(
                f"{source.label} has answers that are both a choice and the position of another.",
                f"They are read as {'positions, from 0' if is_position else 'the choices themselves'}.",
                "Give each answer's letter",
            )
            return texts[int(text)] if is_position else text
        return texts[int(text)]
    label = None if is_a_choice else _LABELLED.fullmatch(text)
    if label and label[1].upper() in choices and label[2] in ("", choices[label[1].upper()]):
        return choices[label[1].upper()]
    if label and not label[2]:
        raise InputError(f"the answer {show(text)} is not the letter of any of the choices {show(texts)}. Mend it.")
    if text and normalise_answer(text) not in map(normalise_answer, texts):
        problem = f"{source.label} has answers that are none of their question's choices."
        source.reading.doubt(problem, f"They are read as they are, such as {show(text)}.", "Give each answer's letter")
    return text


def _are_two_questions(pair: list[Any]) -> bool:
    return all(isinstance(each, str) and len(each.split()) > 1 and each.rstrip().endswith("?") for each in pair)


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
