"""Questions with their gold answers, however the answers are written."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from more_itertools import flatten, unique_everseen

from capwap_eval._base.errors import InputError, counted, show
from capwap_eval._base.ids import ImageId, as_image_id
from capwap_eval._base.text import clean_text, has_words, normalise_answer
from capwap_eval._inputs.choices import choices_in, looked_up
from capwap_eval._inputs.columns import as_list, is_missing
from capwap_eval._inputs.examples import QAPair
from capwap_eval._inputs.printed import printed_list, printed_texts, printed_value
from capwap_eval._inputs.sources import Source

Skip = Callable[[str], None]


def questions_in(entry: Any, source: Source, skip: Skip) -> list[QAPair]:
    items = items_in((printed_list(entry) or entry) if isinstance(entry, str) else entry)
    if items and isinstance(items[0], str):  # a lone (question, answers) pair
        items = [items if len(items) == 2 else entry]
    pairs = []
    for item in flatten(map(_unnested, items)):
        pair = _question(item, source)
        if not has_words(pair.question):
            skip(f"the question {show(pair.question)} has no words")
        elif not pair.answers:
            skip(f"the question {show(pair.question)} has no answer beyond articles and punctuation")
        else:
            pairs.append(pair)
    return pairs


def _unnested(item: Any) -> list[Any]:
    """A record may hold all its image's `questions`, whose text CapMAS calls `q`."""
    is_nested = isinstance(item, Mapping) and "questions" in item and "question" not in item
    nested = as_list(item["questions"]) if is_nested else None
    if nested is None or not all(isinstance(each, Mapping) for each in nested):
        return [item]
    return [{"question": each["q"], **each} if "q" in each else each for each in nested]


def check_choices(pairs: Iterable[QAPair], source: Source) -> None:
    if strays := [each for each in pairs if each.choices and not each.right_choices]:
        source.reading.doubt(
            f"{source.label} has answers that are none of their question's choices.",
            f"That is so for {counted(len(strays), 'question')}, such as {show(strays[0].question)} with "
            f"{show(strays[0].correct_choice or strays[0].answers[0])}, which will be asked without the choices.",
            "Give each answer's letter",
        )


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
    items = printed_list(value)
    if items is None:
        items = printed_texts(value)  # which refuses a list that is cut short
    return [value] if items is None else items


def _question(item: Any, source: Source) -> QAPair:
    group = question_id = correct = None
    answers: Any
    choices: Iterable[Any] = ()
    if isinstance(item, QAPair):
        question, answers, group, question_id = item.question, item.answers, item.group, item.question_id
        choices, correct = items_in(item.choices), item.correct_choice
    elif isinstance(item, Mapping):
        question, answers = source.value(item, "question"), source.value(item, "answers")
        group, question_id = source.value(item, "group"), source.value(item, "question_id")
        if labelled := choices_in(item, source):
            answers, correct = looked_up(_answers_in(answers), labelled, item, source)
            choices = labelled.values()
    elif (pair := as_list(item)) and len(pair) == 2 and not _are_two_questions(pair):
        question, answers = pair
    else:
        raise InputError(
            f'{show(item)} is not a question with its answers. Give {{"question": ..., "answers": [...]}} '
            "or a (question, answers) pair."
        )
    usable = tuple(text for text in answer_texts(answers) if has_words(text) and normalise_answer(text))
    texts = (_short_text(each, "choice") for each in choices if isinstance(each, str | numbers.Real))
    options = tuple(unique_everseen(filter(None, texts), str.casefold))
    about = group_name(group), _question_id(question_id), options, correct and _short_text(correct, "choice")
    return QAPair(clean_text(question, "question"), usable, *about)


def _are_two_questions(pair: list[Any]) -> bool:
    return all(isinstance(each, str) and len(each.split()) > 1 and each.rstrip().endswith("?") for each in pair)


def _short_text(value: Any, what: str) -> str:
    """Answers and groups may be numbers, which a data frame may hold as floats."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = str(value).removesuffix(".0")
    return clean_text(value, what)


def _question_id(value: Any) -> ImageId | None:
    try:
        return as_image_id(value)
    except InputError:  # it is only passed on, so a blank one does no harm
        return None
