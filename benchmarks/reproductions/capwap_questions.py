"""More questions for the training photographs, made from their captions. No person checked them."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import kept
from capwap_eval import QAPair, load_reader
from capwap_eval._base.disk import write_atomically
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._models.asking import FUNCTION_WORDS, answer_spans, ask_about, round_trip
from capwap_eval._models.chat.model import load_chat_model
from capwap_train._features.store import Features

GENERATOR, READER = "google/flan-t5-small", "deepset/tinyroberta-squad2"
LENDERS, MOST_BORROWED, ANSWERS_TRIED = 60, 3, 3

Captions = Mapping[str, Sequence[str]]
Questions = Mapping[str, Sequence[QAPair]]
Record = dict[str, Any]


def record(key: str, question: str, answers: Sequence[str]) -> Record:
    return {"image_id": key, "question": question, "answers": list(answers)}


def written(captions: Captions) -> list[Record]:
    """One draft for each image, which a model writes and a reader checks as in the stage conditional."""
    chance = random.Random(0)
    drafts = [
        (key, *chance.choice(choices))
        for key, texts in captions.items()
        if (choices := [(text, span) for text in texts for span in answer_spans(text)])
    ]
    questions = ask_about(load_chat_model(GENERATOR, None, None), [(text, answer) for _, text, answer in drafts])
    triples = [(text, question, answer) for (_, text, answer), question in zip(drafts, questions, strict=True)]
    holding = round_trip(load_reader(READER, precision="fast"), triples)
    return [
        record(key, question, [answer])
        for (key, _, answer), question, holds in zip(drafts, questions, holding, strict=True)
        if holds
    ]


def spaced(text: str) -> str:
    """A form in which `in` finds whole words."""
    return f" {' '.join(QAPair.words(text))} "


def borrowed(captions: Captions, questions: Questions, features: Features) -> Iterator[Record]:
    """People's questions about the most similar images, where one of this image's captions gives their answer.

    That caption must also have the question's subject: its words that are in the lender's captions.
    """
    texts = {key: list(map(spaced, own)) for key, own in captions.items()}
    lenders = [key for key in captions if key in questions]
    wholes = np.stack([features[key].vectors[0] for key in captions]).astype(np.float32)
    wholes -= wholes.mean(0)
    vectors = dict(zip(captions, wholes / np.linalg.norm(wholes, axis=1, keepdims=True), strict=True))
    of_lenders = np.stack([vectors[key] for key in lenders])

    def offer(lender: str, pair: QAPair) -> tuple[str, list[str], dict[str, str]]:
        words = [f" {word} " for word in pair.words(pair.question) if word not in FUNCTION_WORDS]
        subject = [word for word in words if any(word in text for text in texts[lender])]
        return pair.question, subject, {spaced(answer): answer for answer in pair.answers[:ANSWERS_TRIED]}

    offers = [[offer(lender, pair) for pair in questions[lender]] for lender in lenders]
    for key in captions:
        known, found = {spaced(answer) for pair in questions.get(key, ()) for answer in pair.answers}, []
        nearest = np.argsort(-(of_lenders @ vectors[key]))[:LENDERS]
        for question, subject, answers in (each for place in nearest for each in offers[place]):
            fitting = [text for text in texts[key] if all(word in text for word in subject)]
            given = [answer for answer in answers if any(answer in text for text in fitting)]
            if given and known.isdisjoint(given):
                known.update(given)
                found.append(record(key, question, [answers[each] for each in given]))
        yield from found[:MOST_BORROWED]


def write_questions(photos: Path, work: Path, target: str) -> dict[str, int]:
    """TARGET_written.jsonl and TARGET_borrowed.jsonl, which both hold the target's own training questions too."""
    captions = load_annotations("references", photos / "captions_train.json").values
    questions = load_annotations("qa_pairs", photos / f"{target}_train.jsonl").values
    own = [record(key, pair.question, pair.answers) for key, pairs in questions.items() for pair in pairs]
    added = {
        "written": [
            each for each in kept(work / "written.json", written, captions) if each["image_id"] not in questions
        ],
        "borrowed": list(borrowed(captions, questions, Features(work / "features"))),
    }
    for name, records in added.items():
        write_atomically(work / f"{target}_{name}.jsonl", (json.dumps(each) + "\n" for each in own + records))
    return {"own": len(own)} | {name: len(records) for name, records in added.items()}
