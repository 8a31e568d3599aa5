"""Questions about sentences: a phrase is picked as the answer, and a model writes the question to it."""

import re
from collections.abc import Sequence
from itertools import groupby

from capwap_eval._base.text import normalise_answer, sentence_form
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.chat.protocol import Prompt
from capwap_eval._models.reader.protocol import Reader

DEFAULT_GENERATOR = "google/flan-t5-base"
PROMPT = "Write a question about the following article: {text}\n\nThe answer is: {answer}\nQuestion:"
MAX_QUESTION_TOKENS = 24
MAX_ANSWER_WORDS = 4

_ARTICLES = {"a", "an", "the"}
_PREPOSITIONS = set(
    """above across against along around at behind below beside between by down during from in inside into near
    next off on onto outside over through to toward towards under underneath up""".split()
)
_OTHER_FUNCTION_WORDS = set(
    """about and are as be been being but for front had has have he her him his is it its of or out she some that their
    them there these they this top was were where which while who with""".split()
)
FUNCTION_WORDS = _ARTICLES | _PREPOSITIONS | _OTHER_FUNCTION_WORDS


def answer_spans(sentence: str) -> list[str]:
    """Phrases that could be answers: runs of content words, alone or with their preposition, and their first words."""
    words = re.findall(r"\w+(?:[-']\w+)*|[^\w\s]", sentence.lower())
    kinds = [None if word in FUNCTION_WORDS or not word[0].isalnum() else word.endswith("ing") for word in words]
    spans, end = [], 0
    for kind, run in groupby(kinds):  # a participle is a run of its own, so "a man riding" gives "man"
        start, end = end, end + len(list(run))
        if kind is not None:
            spans.append(words[start])
            if end - start <= MAX_ANSWER_WORDS:
                lead = start - (start > 0 and words[start - 1] in _ARTICLES)
                spans.append(" ".join(words[lead:end]))
                if lead > 0 and words[lead - 1] in _PREPOSITIONS:
                    spans.append(" ".join(words[lead - 1 : end]))
    return list(dict.fromkeys(spans))


def ask_about(model: ChatModel, pairs: Sequence[tuple[str, str]], prompt: str = PROMPT) -> list[str]:
    """A question for each (sentence, answer)."""

    def filled(blanks: dict[str, str]) -> Prompt:
        return Prompt(re.sub(r"\{(text|answer)\}", lambda match: blanks[match[1]], prompt))

    prompts = [filled({"text": sentence_form(sentence), "answer": answer}) for sentence, answer in pairs]
    return [each.text for each in model._replies_in_order(prompts, MAX_QUESTION_TOKENS)]


def round_trip(reader: Reader, examples: Sequence[tuple[str, str, str]]) -> list[bool]:
    """For each (sentence, question, answer): whether it is a question, and the reader gives that answer to it."""
    asked = [index for index, (_, question, _) in enumerate(examples) if question.endswith("?")]
    answers = reader.read([(examples[index][1], examples[index][0]) for index in asked])
    found = {index: normalise_answer(answer.text) for index, answer in zip(asked, answers, strict=True)}
    return [found.get(index) == normalise_answer(answer) for index, (_, _, answer) in enumerate(examples)]
