"""What the language metrics notice: human captions of COCO val2014 as they are, and with one fault put in by rule.

python -m benchmarks.agreement.language
"""

import random
import re
import time
from collections.abc import Callable

from benchmarks.coco_captions import coco_captions
from benchmarks.common import record
from capwap_eval import score

SIZE = 1000
GRAMMAR = ["grammar_errors", "grammar_redundancy", "grammar_agreement", "grammar_article", "grammar_incomplete"]
_OTHER_NUMBER = {"is": "are", "are": "is", "has": "have"}

FAULTS: dict[str, Callable[[str], str]] = {
    "repeated phrase": lambda text: re.sub(r" ((?:in|on|with) (?:a|the)) ", r" \1 \1 ", text, count=1),
    "verb in the other number": lambda text: re.sub(
        r"\b(is|are|has)\b", lambda verb: _OTHER_NUMBER[verb[1]], text, count=1
    ),
    "a before a plural": lambda text: re.sub(r"\b(a (?:dog|cat|table|plate|train|horse)) ", r"\1s ", text, count=1),
    "cut after an article": lambda text: re.sub(r"^(.* (?:a|an|the)) .*", r"\1", text),
    "cut after a preposition": lambda text: re.sub(r"^(.* (?:of|with|on|in)) .*", r"\1", text),
    "no subject": lambda text: re.sub(r"^.*? ((?:is|are|has|sits) .*)", r"\1", text),
    "words shuffled": lambda text: " ".join(random.Random(text).sample(text.split(), len(text.split()))),
}


def main() -> None:
    human = [" ".join(texts[0].lower().split()).rstrip(". ") for texts in coco_captions("val").values()]
    random.Random(0).shuffle(human)
    sets = {"human": human[:SIZE]}
    for name, spoil in FAULTS.items():
        sets[name] = [spoilt for text in human if (spoilt := spoil(text)) != text][:SIZE]
    metrics = [*GRAMMAR, "dangling_endings", "fluency"]
    scores = {
        name: {key: round(value, 4) for key, value in score(each, metrics=metrics).items()}
        for name, each in sets.items()
    }
    rates = {}
    for metric in ("grammar_errors", "fluency"):
        start = time.perf_counter()
        score(human[-SIZE:], metrics=metric)
        rates[metric] = round(SIZE / (time.perf_counter() - start))
    record({"captions": SIZE, "scores": scores, "captions_a_second": rates})


if __name__ == "__main__":
    main()
