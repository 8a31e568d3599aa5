"""Multiple-choice questions, whose gold answer may be written as a letter or a position."""

import re
from collections.abc import Mapping
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.text import NUMBER_WORDS
from capwap_eval._inputs.columns import as_list, is_missing, simplified
from capwap_eval._inputs.headers import list_cell, whole_number
from capwap_eval._inputs.printed import printed_value
from capwap_eval._inputs.sources import Source

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_COLUMN = re.compile(r"(?i:(?:option|choice)[ _]?([a-z]))|([A-Z])")
_LABELLED = re.compile(r"\(?([A-Za-z])(?:[.):]\s*|\Z)(.*)", re.DOTALL)
_POSITION = re.compile(r"-?\d{1,6}")


def choices_in(record: Mapping[Any, Any], source: Source) -> dict[str, Any]:
    """Each choice, by its label or else its letter."""
    value = source.value(record, "choices")
    if isinstance(value, str):
        value = printed_value(value) or list_cell(value, short_items=True)
        value = value[0].split(",") if isinstance(value, list) and len(value) == 1 and type(value[0]) is str else value
    elif is_missing(value):  # a column for each
        answer = source.value(record, "answers")
        is_letter = isinstance(answer, str) and len(answer.strip()) == 1 and answer.strip().isalpha()
        names = {key: str(key).upper() if is_letter else str(key) for key in record}  # "a" and "b" may be anything
        columns = {(match[1] or match[2]).upper(): key for key in record if (match := _COLUMN.fullmatch(names[key]))}
        value = {letter: record[columns[letter]] for letter in sorted(columns)} if {"A", "B"} <= columns.keys() else {}
    if isinstance(value, Mapping) and "text" not in value:
        labelled = {str(key).upper(): each for key, each in value.items()}
    else:
        items = as_list(value["text"] if isinstance(value, Mapping) else value) or []
        items = _without_letters([each.get("text") if isinstance(each, Mapping) else each for each in items])
        labelled = {_LETTERS[index : index + 1] or f"#{index}": each for index, each in enumerate(items)}
    return {label: each for label, each in labelled.items() if _text(each)}


def _without_letters(items: list[Any]) -> list[Any]:
    """For choices that are written "A. red", "B. blue" and so on."""
    labels = [_LABELLED.fullmatch(_text(each)) for each in items]
    if all(label and label[2] and label[1].upper() == letter for label, letter in zip(labels, _LETTERS, strict=False)):
        return [label[2] for label in labels if label]
    return items


def looked_up(
    answers: list[Any], choices: Mapping[str, Any], record: Mapping[Any, Any], source: Source
) -> tuple[list[Any], str | None]:
    """The answers, in which a label or a position from 0 stands for that choice; and the one that is marked right."""
    column, marked = _column(record, source, "answers"), source.value(record, "correct_choice")
    if _text(marked) and column in ("answers", "directanswers"):  # people's own words, as in A-OKVQA
        if marked in choices.values() and isinstance(marked, str):
            return answers, _text(marked)
        return answers, _choice(marked, choices, _column(record, source, "correct_choice").endswith("idx"), source)
    are_marks = all(type(each) is int or _text(each).upper() in choices for each in answers)
    if column == "directanswers" or (len(answers) > 1 and not are_marks):
        return answers, None
    return [_choice(each, choices, column.endswith(("idx", "index")), source) for each in answers], None


def _column(record: Mapping[Any, Any], source: Source, role: str) -> str:
    return simplified("".join(map(str, source.columns(record)[role])))


def _choice(answer: Any, choices: Mapping[str, Any], is_position: bool, source: Source) -> str:
    text, texts = _text(answer), [_text(each) for each in choices.values()]
    is_a_choice = any(each.lower() in (text.lower(), NUMBER_WORDS.get(text)) for each in texts)
    text = text if is_a_choice else whole_number(text)
    if not is_a_choice and not is_position and text.upper() in choices:
        return _text(choices[text.upper()])
    if _POSITION.fullmatch(text) and 0 <= int(text) < len(texts):
        if is_a_choice and not is_position and texts[int(text)].lower() not in (text, NUMBER_WORDS.get(text)):
            is_position = not isinstance(answer, str) and all(isinstance(each, str) for each in choices.values())
            source.reading.doubt(
                f"{source.label} has answers that are both a choice and the position of another.",
                f"They are read as {'positions, from 0' if is_position else 'the choices themselves'}.",
                "Give each answer's letter",
            )
            return texts[int(text)] if is_position else text
        return texts[int(text)]
    if is_a_choice or not text:
        return text
    label = _LABELLED.fullmatch(text)
    if label and label[1].upper() in choices and label[2] in ("", meant := _text(choices[label[1].upper()])):
        return meant
    if _POSITION.fullmatch(text) or (label and not label[2]):
        raise InputError(
            f"the answer {show(text)} is none of the choices {show(texts)}, nor the letter or the position of one. "
            "Count positions from 0."
        )
    return text


def _text(value: Any) -> str:
    """A data frame may hold whole numbers as floats."""
    return "" if is_missing(value) else str(value).removesuffix(".0" if isinstance(value, float) else "").strip()
