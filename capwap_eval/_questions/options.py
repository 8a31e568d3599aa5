"""Wrong options. They are mostly other pictures' right answers to like questions, so that none looks made up."""

import random
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from capwap_eval._base.text import normalise_answer
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.chat.protocol import Prompt
from capwap_eval._questions.drafting import ANSWER_TOKENS, tidied
from capwap_eval._questions.drafts import Draft, content_words, overlap

WRONG = 3
MANY = 20  # among fewer answers, those to questions with no word in common would stand out
REMEMBERED = 500  # answers for each way of starting a question
COLOURS = ("black", "white", "red", "blue", "green", "yellow", "brown", "gray", "orange", "pink")
FAMILIES = [("yes", "no"), ("one", "two", "three", "four", "five", "six"), COLOURS]


class WrongOptions:
    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self._answers: dict[str, deque[tuple[frozenset[str], str]]] = defaultdict(lambda: deque(maxlen=REMEMBERED))

    def add_to(self, drafts: Sequence[Draft]) -> None:
        """Where too few can be borrowed, the model is asked. A draft that still lacks some stays an open question."""
        true = defaultdict[object, set[str]](set)
        for each in drafts:
            self._answers[_kind(each)].append((content_words(each.question), each.answer))
            true[each.subject] |= content_words(f"{each.question} {each.answer} {each.subject.description}")
        for each in drafts:
            each.wrong = _of_family(each) or _distinct(self._alike(each), true[each.subject])
        lacking = [each for each in drafts if not each.wrong]
        replies = self._model._replies_in_order(list(map(_request, lacking)), WRONG * ANSWER_TOKENS)
        for each, reply in zip(lacking, replies, strict=True):
            listed = map(tidied, re.split(r"[,;\n]|\b[0-9][.)] | and | or ", reply.text.rpartition(":")[2]))
            each.wrong = _distinct([*listed, *self._alike(each)], true[each.subject])

    def _alike(self, draft: Draft) -> list[str]:
        others, words = list(self._answers[_kind(draft)]), content_words(draft.question)
        _chance(draft).shuffle(others)
        alike = [each for each in others if not words.isdisjoint(each[0]) or len(others) >= MANY]
        return [answer for _, answer in sorted(alike, key=lambda each: -overlap(each[0], words))]


def _chance(draft: Draft) -> random.Random:
    return random.Random(f"{draft.subject.image_id} {draft.question}")


def _kind(draft: Draft) -> str:
    """Answers of one kind could stand in for one another."""
    family = next((each[0] for each in FAMILIES if not set(each).isdisjoint(draft.answer.split()[-1:])), "")
    first, *_ = normalise_answer(draft.question) or [""]
    return f"{first} {family} {draft.answer.split()[0].endswith('ing')}"


def _of_family(draft: Draft) -> tuple[str, ...]:
    is_colour = draft.question.lower().startswith(("what color ", "what colour "))
    family = next(
        (each for each in FAMILIES if draft.answer in each), COLOURS * (is_colour and " " not in draft.answer)
    )
    others = [each for each in family if each != draft.answer.replace("grey", "gray")]
    return tuple(_chance(draft).sample(others, min(WRONG, len(others))))


def _distinct(answers: Iterable[str], true: set[str]) -> tuple[str, ...]:
    """None shares a word with another, or with what is known to be true of the picture."""
    found, taken = [], set(true)
    for answer in answers:
        if (words := content_words(answer)) and words.isdisjoint(taken):
            found.append(answer)
            taken |= words
            if len(found) == WRONG:
                return tuple(found)
    return ()


def _request(draft: Draft) -> Prompt:
    return Prompt(
        f'For one picture, the answer to "{draft.question}" is "{draft.answer}". List {WRONG + 1} different answers '
        "that it could have for other pictures, as short as that one, separated by commas. Write only the list."
    )
