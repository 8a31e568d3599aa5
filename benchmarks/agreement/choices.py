"""`qa_accuracy` on multiple-choice questions about ImageInWords' descriptions, and its agreement with people there.

    python -m benchmarks.agreement.choices DATA_FOLDER [--split dev | --people]

It reads `human/iiw`. The wording of the prompt is chosen on dev, a quarter of the images that are in no rated pair. The
reader's answers are cached, so a second run goes on from the first.
"""

import argparse
import hashlib
import json
import random
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import map_reduce

from benchmarks.agreement.claim_sets import Figure
from benchmarks.agreement.claims import shuffled, with_interval
from benchmarks.common import record
from capwap_eval import CapwapWarning, correlate, score
from capwap_train._main import keep_freed_memory

QUESTIONS = {"test": 1000, "dev": 240}


def rows_and_pairs(folder: Path) -> list[list[Any]]:
    texts = ((folder / name).read_text(encoding="utf-8") for name in ("questions.jsonl", "pairs.jsonl"))
    return [list(map(json.loads, each.splitlines())) for each in texts]


def sample(folder: Path, split: str) -> tuple[dict[str, str], dict[str, list[Any]]]:
    """Each image's description, and a seeded sample of the questions."""
    rows, pairs = rows_and_pairs(folder)
    unrated = {each["image_id"] for each in rows} - {each["image_id"] for each in pairs}
    dev = {each for each in unrated if hashlib.sha256(each.encode()).digest()[0] % 4 == 0}
    rows = [each for each in rows if (each["image_id"] in dev) == (split == "dev")]
    asked = [(row["image_id"], {"question": each["q"], **each}) for row in rows for each in row["questions"]]
    questions = dict(map_reduce(random.Random(0).sample(asked, QUESTIONS[split]), lambda x: x[0], lambda x: x[1]))
    return {each["image_id"]: each["description"] for each in rows if each["image_id"] in questions}, questions


def with_answer_at(place: int, questions: dict[str, list[Any]]) -> dict[str, list[Any]]:
    def moved(question: dict[str, Any]) -> dict[str, Any]:
        options = list(question["options"])
        right = options.pop(question["answer"])
        index = place % (len(options) + 1)
        return question | {"options": [*options[:index], right, *options[index:]], "answer": "ABCD"[index]}

    return {key: list(map(moved, own)) for key, own in questions.items()}


def accuracy(captions: dict[str, str], questions: dict[str, list[Any]]) -> dict[str, Any]:
    report = score(captions, questions, metrics="qa_accuracy")
    found = report.evidence("qa_accuracy")
    return {
        "accuracy": np.round([report["qa_accuracy"], *(report.intervals["qa_accuracy"] or ())], 4).tolist(),
        "cannot_tell": float(np.mean([each["outcome"] == "cannot tell" for each in found]).round(4)),
        "without_caption": float(np.mean([each["without_caption"] for each in found]).round(4)),
    }


def reliability(folder: Path) -> dict[str, float]:
    """Whether two halves of an image's questions agree on which of its two descriptions is better, and by how much."""
    rows, pairs = rows_and_pairs(folder)
    asked = {row["image_id"]: [{"question": each["q"], **each} for each in row["questions"]] for row in rows}
    pairs = [each for each in pairs if each["subset"] == "human_vs_model"]

    def scores(side: str, half: int) -> np.ndarray:
        questions = [asked[each["image_id"]][half::2] for each in pairs]
        report = score([each[side] for each in pairs], questions, metrics="qa_accuracy")
        return np.array([each["qa_accuracy"] for each in report.per_caption])

    halves = [scores("a", half) - scores("b", half) for half in (0, 1)]
    alike = float(np.corrcoef(halves)[0, 1])
    return {"spearman_brown": round(2 * alike / (1 + alike), 3), "mean_difference": round(float(np.mean(halves)), 4)}


def agreement(folder: Path) -> dict[str, Any]:
    """Pearson with people's comprehensiveness, and the same with what length explains taken from both sides."""
    found = correlate("iiw", data=folder, group="human_vs_model", metrics=["length", "qa_accuracy"])
    length, asked = (found._sample(key) for key in ("length", "qa_accuracy"))

    def partial(rows: np.ndarray, _: np.ndarray) -> float:
        inverse = np.linalg.inv(np.corrcoef([each[rows.astype(int)] for each in (asked.x, asked.y, length.x)]))
        return float(-inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1]))

    return {
        **{
            key: np.round([found[key]["pearson"], *(found.intervals[key]["pearson"] or ())], 4).tolist()
            for key in found
        },
        "reliability": reliability(folder),
        "beyond_length": with_interval(Figure(partial, [(Path(str(n)), n, 0) for n in range(len(asked.x))])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=QUESTIONS, default="test")
    parser.add_argument("--people", action="store_true", help="measure the agreement with people's ratings instead")
    arguments = parser.parse_args()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    folder = arguments.data / "human/iiw"
    if arguments.people:
        record({"comprehensiveness": agreement(folder)}, "_people")
        return
    descriptions, questions = sample(folder, arguments.split)
    others = {key: descriptions[other] for key, other in shuffled(list(descriptions)).items()}
    figures = {
        "questions": QUESTIONS[arguments.split],
        "images": len(descriptions),
        "own": accuracy(descriptions, questions),
        "shuffled": accuracy(others, questions),
        "answer_first": accuracy(descriptions, with_answer_at(0, questions)),
        "answer_last": accuracy(descriptions, with_answer_at(-1, questions)),
    }
    record(figures, "_dev" * (arguments.split == "dev"))


if __name__ == "__main__":
    main()
