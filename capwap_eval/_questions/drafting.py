"""Ask a model for questions and their answers. Each prompt asks for one small thing, which a small model can do too."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from more_itertools import partition, unique_everseen

from capwap_eval._base.text import NUMBER_WORDS, clean_text
from capwap_eval._models.asking import answer_spans, ask_about
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._questions.drafts import Draft, Subject

ASPECTS = (
    "What is the main subject of the picture?",
    "Write one short question about what is happening in this picture.",
    'Write one short question about this picture that starts with "What color".',
    "What kind of place is this?",
    'Write one short question about this picture that starts with "Where".',
    "What is in the background?",
    'Write one short question about this picture that starts with "What kind".',
    'Write one short question about this picture that starts with "How many".',
    "Write one short question about a small detail of this picture.",
)
"""A question here suits any picture, and is asked as it stands. A small model's own would give its answer away."""
QUESTION_TOKENS, ANSWER_TOKENS, LONGEST_ANSWER = 24, 10, 5
EXAMPLES_SHOWN = 6

_QUESTION = re.compile(r"(?:^|(?<=[?.:)] ))[-*\u2022\"\s]*([^\W\d_][^?\n:]{5,200}\?)", re.MULTILINE)
_NO_ANSWER = re.compile(r"(?i)\b(?:unanswerable|unknown|unclear|nothing|no one|nobody|not|cannot|can't|don't)\b")


@dataclass(frozen=True)
class Steering:
    count: int
    purpose: str = ""
    examples: tuple[str, ...] = ()


def draft_questions(subjects: Sequence[Subject], model: ChatModel, steering: Steering) -> list[Draft]:
    """Where the model wrote no question, a draft has none."""
    is_steered = steering.purpose or steering.examples
    if subjects[0].references and not is_steered:
        return _about_phrases(subjects, model, steering.count)
    if is_steered or steering.count > len(ASPECTS):
        return _written([(each, _list_request(each, steering)) for each in subjects], model, steering.count)
    requests, standing = map(list, partition(lambda each: each.endswith("?"), ASPECTS[: steering.count]))
    asked = [(each, f"{request} Write only the question.") for each in subjects for request in requests]
    return [Draft(each, question) for each in subjects for question in standing] + _written(asked, model, 1)


def _written(asked: Sequence[tuple[Subject, str]], model: ChatModel, each_gives: int) -> list[Draft]:
    replies = model._replies_in_order([subject.prompt(text) for subject, text in asked], QUESTION_TOKENS * each_gives)
    return [
        Draft(subject, question)
        for (subject, _), reply in zip(asked, replies, strict=True)
        for question in questions_in(reply.text)[:each_gives] or [""]
    ]


def add_answers(drafts: Sequence[Draft], model: ChatModel) -> None:
    prompts = [each.subject.prompt(f"{each.question}\nGive a very brief answer.") for each in drafts]
    for each, reply in zip(drafts, model._replies_in_order(prompts, ANSWER_TOKENS), strict=True):
        each.answer = "" if reply.is_cut else tidied(reply.text)


def questions_in(reply: str) -> list[str]:
    return [clean_text(each.rpartition(". ")[2].lstrip('"*'), "question") for each in _QUESTION.findall(reply)]


def tidied(answer: str) -> str:
    """In one form, so that no option stands out by its capitals or its article. Empty if it is no short answer."""
    text = re.sub(r"^(?:answer: )?(?:an? |the )?", "", clean_text(answer, "answer").lower().strip(" *.!\"'"))
    text = re.sub(r"^(yes|no)[,.].*", r"\1", text)
    if len(text.split()) > LONGEST_ANSWER or _NO_ANSWER.search(text):
        return ""
    return NUMBER_WORDS.get(text, text)


def _list_request(subject: Subject, steering: Steering) -> str:
    lines = [f"Write {steering.count} short questions about this picture, one on each line."]
    if steering.purpose:
        lines.append(f"They are for this purpose: {steering.purpose}")
    if steering.examples:
        chance, examples = random.Random(str(subject.image_id)), steering.examples
        lines += ["People asked these about other pictures. Ask the same kind:"]
        lines += chance.sample(examples, min(EXAMPLES_SHOWN, len(examples)))
    lines.append("The picture must answer each in a few words. Write only the questions.")
    return "\n".join(lines)


def _about_phrases(subjects: Sequence[Subject], model: ChatModel, count: int) -> list[Draft]:
    """As the trainer does, about a phrase of a reference. The question often strays, so it is answered afresh."""
    chosen = []
    for subject in subjects:
        sentences = [each for text in subject.references for each in re.split(r"(?<=[.!?]) (?=[A-Z])", text)]
        pairs = [(sentence, span) for sentence in sentences for span in answer_spans(sentence)]
        random.Random(str(subject.image_id)).shuffle(pairs)
        chosen += [(subject, each) for each in list(unique_everseen(pairs, lambda pair: tidied(pair[1])))[:count]]
    replies = ask_about(model, [pair for _, pair in chosen])
    return [
        Draft(subject, next(iter(questions_in(reply)), "")) for (subject, _), reply in zip(chosen, replies, strict=True)
    ]
