"""The default reader for multiple choice on 200-word captions, beside a plain transformers loop.

    python -m benchmarks.speed.choice_speed DATA_FOLDER

It reads `human/iiw/questions.jsonl`. Each side has a process of its own, and no cache of answers. `score` also asks
each question with no caption, which the others do not. The loop is run on whole captions, and on the reader's excerpts.
"""

import argparse
import json
import string
import time
import warnings
from pathlib import Path
from typing import Any

from benchmarks.common import in_new_process, record
from capwap_eval import CapwapWarning, QAPair, load_reader, score
from capwap_eval._models.reader.chat import FOR_FLAN
from capwap_eval._models.reader.excerpts import excerpt
from capwap_eval._models.reader.loading import DEFAULT_CHOICE_READER
from capwap_eval.toolkit import load_annotations
from capwap_plugins.accuracy import options_of

CAPTIONS, QUESTIONS = 5, 10
Asked = list[tuple[str, tuple[QAPair, ...]]]


def reader(warm_up: Asked, timed: Asked) -> float:
    loaded: Any = load_reader(DEFAULT_CHOICE_READER)
    for part in (warm_up, timed):
        start = time.perf_counter()
        loaded.choose([(pair.question, options_of(pair), caption, True) for caption, own in part for pair in own])
    return time.perf_counter() - start


def scoring(warm_up: Asked, timed: Asked) -> float:
    for part in (warm_up, timed):
        start = time.perf_counter()
        score([caption for caption, _ in part], [own for _, own in part], metrics="qa_accuracy")
    return time.perf_counter() - start


def plain_on_excerpts(*parts: Asked) -> float:
    def cut(part: Asked) -> Asked:
        return [(excerpt(caption, pair.question, pair.choices), (pair,)) for caption, own in part for pair in own]

    return plain(*map(cut, parts))


def plain(warm_up: Asked, timed: Asked) -> float:
    """One pass for each question, to the logits of its first token."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model = AutoModelForSeq2SeqLM.from_pretrained(DEFAULT_CHOICE_READER)
    tokenizer: Any = AutoTokenizer.from_pretrained(DEFAULT_CHOICE_READER)
    for part in (warm_up, timed):
        start = time.perf_counter()
        for caption, pair in ((caption, pair) for caption, own in part for pair in own):
            shown = zip(string.ascii_uppercase, [*options_of(pair), FOR_FLAN.cannot_tell], strict=False)
            text = FOR_FLAN.question.format(question=pair.question, options="\n".join(map(". ".join, shown)))
            with torch.inference_mode():
                inputs = tokenizer(FOR_FLAN.context.format(caption=caption) + text, return_tensors="pt")
                model(**inputs, decoder_input_ids=torch.tensor([[model.config.decoder_start_token_id]]))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    path = parser.parse_args().data / "human/iiw/questions.jsonl"
    warnings.simplefilter("ignore", CapwapWarning)
    questions, rows = load_annotations("qa_pairs", path), map(json.loads, path.read_text(encoding="utf-8").splitlines())
    asked = [(each["description"], questions[each["image_id"]][:QUESTIONS]) for each in rows]
    first, *timed = [each for each in asked if 195 <= len(each[0].split()) <= 205][: CAPTIONS + 1]
    sides = reader, scoring, plain, plain_on_excerpts
    seconds = {each.__name__: in_new_process(each, [(first[0], first[1][:1])], timed) for each in sides}
    record(
        {
            "captions": len(timed),
            "questions": sum(len(own) for _, own in timed),
            "seconds_a_caption": {name: round(each / len(timed), 2) for name, each in seconds.items()},
            "times_as_fast": {name: round(seconds["plain"] / each, 1) for name, each in seconds.items()},
        }
    )


if __name__ == "__main__":
    main()
