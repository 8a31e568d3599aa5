"""CHAIR with the original synonym file against a port of the original script, and what our additions change.

    python -m benchmarks.agreement.chair DATA

DATA holds chair/ (synonyms.txt, and llava15_*.jsonl with the port's findings) and coco/ (karpathy_test_references.json,
val2014_objects.json.gz) and systems_long/comprecap.jsonl. People seldom name what is not there, so on human captions
CHAIR counts false alarms.
"""

import argparse
import json
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.coco_captions import by_image
from benchmarks.common import record
from capwap_eval import CapwapWarning, score
from capwap_plugins.hallucination.mentions import CONTEXTUAL, ORIGINAL, MentionFinder
from capwap_plugins.hallucination.vocabulary import built_in, load_vocabulary

METRICS = ("chair_s", "chair_i", "object_recall")


def in_each_way(captions: Any, synonyms: Path, **inputs: Any) -> dict[str, dict[str, float]]:
    results = {}
    for table, options in {
        "original_file": f':synonyms="{synonyms}"',
        "built_in": "",
        "careful": ":careful=true",
    }.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CapwapWarning)  # the labels cover more images
            report = score(captions, metrics={name: name + options for name in METRICS}, **inputs)
        results[table] = {name: round(value, 4) for name, value in report.items()}
    return results


def of_the_port(records: list[dict[str, Any]]) -> dict[str, float]:
    wrong = [len(each["hallucinated"]) for each in records]
    mentions = sum(len(each["mentioned"]) for each in records)
    return {"chair_s": round(sum(map(bool, wrong)) / len(wrong), 4), "chair_i": round(sum(wrong) / mentions, 4)}


def differences(texts: list[str], synonyms: Path) -> dict[str, list[tuple[str, int]]]:
    """The words that most often name an object under one table, in a text where the other does not find it."""
    finders = MentionFinder(load_vocabulary(synonyms), ORIGINAL, []), MentionFinder(built_in(), CONTEXTUAL, [])
    only: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for text in texts:
        found = [finder.mentions(text, {}) for finder in finders]
        for counts, own, other in zip(only, found, found[::-1], strict=True):
            counts.update(f"{words} ({name})" for words, name in own if name not in {each for _, each in other})
    return {"only_original": only[0].most_common(20), "only_built_in": only[1].most_common(20)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    synonyms, figures = data / "chair" / "synonyms.txt", dict[str, Any]()
    for path in sorted((data / "chair").glob("*.jsonl")):
        records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        figures[path.stem] = {"port": of_the_port(records), **in_each_way(path, synonyms)}
    human = by_image(json.loads((data / "coco" / "karpathy_test_references.json").read_bytes())["annotations"])
    figures["human"] = in_each_way(
        {key: texts[0] for key, texts in human.items()},
        synonyms,
        references={key: texts[1:] for key, texts in human.items()},
        objects=data / "coco" / "val2014_objects.json.gz",
    )
    long, labels = data / "systems_long" / "comprecap.jsonl", data / "coco" / "val2014_objects.json.gz"
    records = [json.loads(line) for line in long.read_text(encoding="utf-8").splitlines()]
    figures["gpt4o"] = in_each_way({each["image_id"]: each["gpt4o"] for each in records}, synonyms, objects=labels)
    changed = differences([text for texts in human.values() for text in texts], synonyms)
    record(figures | {name: dict(counts) for name, counts in changed.items()})


if __name__ == "__main__":
    main()
