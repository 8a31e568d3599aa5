"""Questions about sentences, from a pretrained generator, kept where the reader gets the answer back."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from more_itertools import chunked

from capwap_eval import QAPair, Reader
from capwap_eval._base.text import sentence_form
from capwap_eval._models.files import ModelFiles, Role
from capwap_eval._models.loading import load_weights

GENERATOR = Role("question generator", "conditional.generator", "a sequence-to-sequence model such as Flan-T5")
BATCH_SIZE = 64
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


def answer_spans(sentence: str) -> list[str]:
    """Phrases that could be answers: runs of content words, alone or with their preposition, and their first words."""
    words = re.findall(r"\w+(?:[-']\w+)*|[^\w\s]", sentence.lower())
    function_words = _ARTICLES | _PREPOSITIONS | _OTHER_FUNCTION_WORDS
    kinds = [None if word in function_words or not word[0].isalnum() else word.endswith("ing") for word in words]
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


def random_span(sentence: str, rng: np.random.Generator) -> str:
    """Whole words, of a Poisson-distributed number."""
    words = sentence.rstrip(". ").split()
    length = min(1 + rng.poisson(1.0), len(words))
    start = rng.integers(len(words) - length + 1)
    return " ".join(words[start : start + length])


class QuestionGenerator:
    def __init__(self, files: ModelFiles, prompt: str, device: torch.device) -> None:
        network, self._tokenizer = load_weights(files, "AutoModelForSeq2SeqLM", GENERATOR)
        self._network, self._prompt, self._device = network.to(device), prompt, device

    @torch.inference_mode()
    def ask(self, pairs: Sequence[tuple[str, str]]) -> list[str]:
        """A question for each (sentence, answer)."""
        prompts = [self._filled({"text": sentence_form(sentence), "answer": answer}) for sentence, answer in pairs]
        order = sorted(range(len(pairs)), key=lambda index: len(prompts[index]))
        questions: dict[int, str] = {}
        for batch in chunked(order, BATCH_SIZE):
            texts = [prompts[index] for index in batch]
            encoded = self._tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
            tokens = self._network.generate(
                **encoded.to(self._device),
                max_new_tokens=MAX_QUESTION_TOKENS,
                do_sample=False,
                num_beams=1,
                synced_gpus=False,
            )
            questions.update(zip(batch, self._tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
        return [questions[index].strip() for index in range(len(pairs))]

    def _filled(self, blanks: dict[str, str]) -> str:
        return re.sub(r"\{(text|answer)\}", lambda match: blanks[match[1]], self._prompt)


def round_trip(reader: Reader, examples: Sequence[tuple[str, str, str]]) -> list[bool]:
    """For each (sentence, question, answer): whether it is a question, and the reader gives that answer to it."""
    asked = [index for index, (_, question, _) in enumerate(examples) if question.endswith("?")]
    answers = reader.read([(examples[index][1], examples[index][0]) for index in asked])
    found = {index: QAPair.words(answer.text) for index, answer in zip(asked, answers, strict=True)}
    return [found.get(index) == QAPair.words(answer) for index, (_, _, answer) in enumerate(examples)]
