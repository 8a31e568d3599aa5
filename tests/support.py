"""Data and stand-ins that several test files use."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from capwap_eval import Answer, Metric, score

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"

CAPTIONS = {1: "A black dog sleeps on a red sofa.", 2: "A cat sits in a box."}
QUESTIONS = [
    {"image_id": 1, "question": "What colour is the sofa?", "answers": ["red"]},
    {"image_id": 1, "question": "What is the dog doing?", "answers": ["running", "playing"]},
    {"image_id": 2, "question": "Where is the cat?", "answers": ["box", "in a box"]},
]
REFERENCES = {1: ["a dog runs on grass"], 2: ["a cat sleeps in bed"]}
LONG_MARKDOWN = (
    "## The scene\n\n"
    + "- The **light** is soft, and the room feels calm, tidy and quiet.\n" * 45
    + "\nThe umbrella by the door is purple."
)
MODEL_FREE = """answer_present bleu_1 bleu_2 bleu_3 bleu_4 rouge_l cider chair_s chair_i object_recall length
    vocabulary_coverage novel_sentences vocabulary_size dangling_endings wrong_articles wordiness brevity
    repeated_words""".split()
"""The built-in metrics that need no model, no extra and nothing from `capwap-bench setup`."""


def slow_unless(is_quick, *values):
    return pytest.param(*values, marks=() if is_quick else pytest.mark.slow)


def real_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return DATA / name


def values(metric, captions, references=None, **inputs):
    """Each caption's score. `references` serve for every one of them."""
    if references is not None:
        inputs["references"] = [references] * len(captions)
    return [row["it"] for row in score(captions, metrics={"it": metric}, **inputs).per_caption]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def run(*command, cwd=None, status=0, **environment):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def examples_of(captions, needs=(), **inputs):
    """The examples that a metric with these needs is given."""
    seen = []

    class Spy(Metric):
        name = "spy"

        def measure(self, examples):
            seen.extend(examples)
            return [0] * len(examples)

    Spy.needs = tuple(needs)
    score(captions, metrics=Spy, **inputs)
    return seen


class LastWordReader:
    """Answers with the caption's last word, more surely the longer the caption is."""

    def __init__(self):
        self.calls = []

    def read(self, pairs):
        self.calls.append(list(pairs))
        return [Answer(caption.split()[-1].rstrip("."), float(len(caption.split()))) for _, caption in pairs]


class RootMeanSquare(Metric):
    """Of the lengths in words: a metric that pools in its own way."""

    name = "rms_length"
    direction = "neither"
    scale = 1

    def measure(self, examples):
        return [(len(example.caption.split()) ** 2, 1) for example in examples]

    def value(self, rows):
        squares, count = rows.sum(axis=0)
        return (squares / count) ** 0.5


class Vocabulary(Metric):
    """A set-level metric."""

    name = "vocabulary"
    set_level = True
    bounds = (0, float("inf"))
    scale = 1

    def measure(self, examples):
        return [set(example.caption.split()) for example in examples]

    def value(self, rows):
        return len(set().union(*rows))

    def caption_values(self, rows):
        return [len(words) for words in rows]
