"""The QA-conditional captioner: section 4.3 and appendix C of the CapWAP paper. It does not depend on the target."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from more_itertools import map_reduce, sliced
from torch import Tensor

from capwap_eval._base.decoding import read_text
from capwap_eval._base.errors import InputError, errors_about, warn
from capwap_eval._base.progress import announce
from capwap_eval._base.text import MAX_TEXT_LENGTH, clean_text, has_words
from capwap_eval._models.asking import answer_spans, ask_about, round_trip
from capwap_eval._models.chat.model import load_chat_model
from capwap_train._captioner.captioner import Captioner, Prompt, Targets
from capwap_train._loop.logs import Meters, means
from capwap_train._loop.task import Evaluation, Step, Task, seeded_rng
from capwap_train._recipe.schema import Conditional
from capwap_train._stages.inputs import Inputs
from capwap_train._stages.likelihood import cross_entropy
from capwap_train._stages.stage import Stage

SENTENCE_WORDS = range(3, 41)
DEV_SENTENCES = 512


@dataclass(frozen=True, slots=True)
class Sentence:
    image_id: str | None
    text: str
    question: str = ""
    answer: str = ""


def sentences_in(text: str) -> list[str]:
    """A sentence starts on each line and after each full stop. Very short and very long ones are left out."""
    pieces = (piece for line in text.splitlines() for piece in re.split(r"(?<=[.!?])\s+(?=[A-Z])", line))
    cleaned = (clean_text(piece, "sentence") for piece in pieces if len(piece) <= MAX_TEXT_LENGTH)
    return [piece for piece in cleaned if len(piece.split()) in SENTENCE_WORDS and has_words(piece)]


def targets_for(sentences: Sequence[Sentence], captioner: Captioner, inputs: Inputs) -> Targets:
    encode = captioner.vocabulary.encode
    prompts = [
        Prompt(inputs.features[each.image_id] if each.image_id else None, encode(each.question), encode(each.answer))
        for each in sentences
    ]
    return captioner.targets(prompts, [[captioner.tokens_of(each.text)] for each in sentences])


def random_span(sentence: str, rng: np.random.Generator) -> str:
    """Whole words, of a Poisson-distributed number."""
    words = sentence.rstrip(". ").split()
    length = min(1 + rng.poisson(1.0), len(words))
    start = rng.integers(len(words) - length + 1)
    return " ".join(words[start : start + length])


def with_span(sentence: Sentence, rng: np.random.Generator) -> Sentence:
    return replace(sentence, answer=random_span(sentence.text, rng))


class ConditionalTask(Task):
    """An example is a caption or a plain sentence, with a generated question and its answer or with a random span."""

    def __init__(
        self, captioner: Captioner, inputs: Inputs, sentences: Sequence[Sentence], settings: Conditional
    ) -> None:
        super().__init__(captioner)
        self.inputs, self.settings = inputs, settings
        self.pools = map_reduce(sentences, lambda each: (each.image_id is None, bool(each.question)))

    def batch(self, step: Step) -> Targets:
        drawn = step.draw(self.pools[False, False], self.settings.batch_size, "sentences")
        return targets_for([self._example(*each) for each in drawn], self.captioner, self.inputs)

    def forward(self, batch: Targets) -> Tensor:
        return cross_entropy(self.captioner, batch, self.meters) / self.settings.batch_size

    def _example(self, caption: Sentence, rng: np.random.Generator) -> Sentence:
        text_only = (True, False) in self.pools and rng.random() < self.settings.text_share
        asked = (text_only, True) in self.pools and rng.random() >= self.settings.span_share
        pool = self.pools[text_only, asked]
        sentence = pool[rng.integers(len(pool))] if text_only or asked else caption
        return sentence if asked else with_span(sentence, rng)


class ConditionalStage(Stage):
    name = "conditional"
    starts_next = False

    def check(self) -> None:
        self.captions, self.dev = (self._captions(key) for key in ("captions", "dev_captions"))
        self.texts: list[Sentence] = []
        if self.recipe.data.text:
            path = self.inputs.path("text", "the stage conditional")
            self.texts = [Sentence(None, text) for text in sentences_in(read_text(path))]
            if not self.texts:
                raise InputError(f"{path} has no sentence of 3 to 40 words. Give plain text, or leave data.text out.")
        with errors_about("conditional.generator"):
            name, cap = self.recipe.conditional.generator, self.recipe.judge.max_requests
            self.generator = load_chat_model(name, self.dist.device_name, cap)
            _ = self.generator.signature  # which finds its files, or its server
        self.reader = self.inputs.reader

    def run(self, start: Captioner) -> None:
        if self.recipe.conditional.from_scratch:
            torch.manual_seed(self.recipe.seed)
            start = replace(start)  # which builds a new network
        start.conditional = True
        sentences = [*self.captions, *self.texts, *self._generate_questions()]
        self.train(ConditionalTask(start, self.inputs, sentences, self.recipe.conditional), self._evaluate)

    def _captions(self, key: str) -> list[Sentence]:
        table = self.inputs.table(key, "the stage conditional")
        return [Sentence(image, text) for image in sorted(table) for text in table[image]]

    def _generate_questions(self) -> list[Sentence]:
        settings, rng = self.recipe.conditional, seeded_rng(self.recipe.seed, "answers")
        from_text = min(round(settings.sentences * settings.text_share), len(self.texts))
        chosen = [
            replace(pool[index], answer=spans[rng.integers(len(spans))])
            for pool, count in ((self.captions, settings.sentences - from_text), (self.texts, from_text))
            for index in rng.permutation(len(pool))[:count]
            if (spans := answer_spans(pool[index].text))
        ]

        def ask(sentences: Sequence[Sentence]) -> list[dict[str, Any]]:
            questions = ask_about(self.generator, [(each.text, each.answer) for each in sentences], settings.prompt)
            triples = [(each.text, question, each.answer) for each, question in zip(sentences, questions, strict=True)]
            return [
                asdict(replace(each, question=question))
                for each, question, holds in zip(sentences, questions, round_trip(self.reader, triples), strict=True)
                if holds
            ]

        kept = self.dist.map(ask, chosen, self.folder / "chunks", "Generating questions")
        self.write_records("questions.jsonl", kept)
        announce(f"{len(kept):,} of {len(chosen):,} generated questions pass the round trip.")
        if not kept:
            warn("No generated question passes the round trip, so only spans are used. Check conditional.prompt.")
        return [Sentence(**each) for each in kept]

    @torch.no_grad()
    def _evaluate(self, captioner: Captioner) -> Evaluation:
        """The cross-entropy of dev captions, given a random span of each."""
        rng, meters, size = seeded_rng(self.recipe.seed, "dev spans"), Meters(), self.settings.batch_size
        dev = [with_span(self.dev[index], rng) for index in rng.permutation(len(self.dev))[:DEV_SENTENCES]]
        captioner.network.eval()
        for batch in sliced(self.dist.shard(dev), size):
            cross_entropy(captioner, targets_for(batch, captioner, self.inputs), meters)
        value = means(self.dist.gather(meters.take()))["cross_entropy"]
        return Evaluation("cross_entropy", value, -value, [])
