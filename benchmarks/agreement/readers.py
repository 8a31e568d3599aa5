"""The generative reader beside the extractive one: on the leaderboard's ten systems, and against THumB's ratings.

DATA is as for leaderboard.py and agreement.py. The leaderboard is cut to a sample of its images. WORK keeps the parts.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import kept, record
from benchmarks.reproductions.capwap_judge import figure, neighbours
from capwap_eval import CapwapWarning, correlate, load_reader, score
from capwap_eval._agreement.coefficients import Coefficients
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._inputs.captions import load_captions
from capwap_train._main import keep_freed_memory

READERS = {"extractive": "deepset/roberta-base-squad2", "generative": "google/flan-t5-base"}
METRICS = ["qa_f1", "qa_supported"]
IMAGES = 200
CONTROL = "vinvl2021"


def leaderboard(data: Path, model: str) -> dict[str, Any]:
    questions = load_annotations("qa_pairs", data / "coco" / "karpathy_test_questions.jsonl").values
    paths = sorted((data / "systems").glob("*.json"))
    systems = {path.stem: {item.key: item.text for item in load_captions(path).items} for path in paths}
    ring = neighbours(list(neighbours(set(questions).intersection(*systems.values())))[:IMAGES])
    systems["shuffled"] = {key: systems[CONTROL][other] for key, other in ring.items()}
    asked, reader, found = {key: questions[key] for key in ring}, load_reader(model), {}
    reader.read([("What is it?", "A warm-up.")])
    start = time.perf_counter()
    for name, captions in systems.items():
        report = score({key: captions[key] for key in ring}, asked, metrics=METRICS, reader=reader)
        found[name] = {metric: figure(report, metric) for metric in METRICS}
    seconds = round(time.perf_counter() - start)
    return {"questions": sum(map(len, asked.values())), "seconds": seconds, "systems": found}


def thumb(data: Path, model: str) -> dict[str, Any]:
    questions = data / "coco" / "karpathy_test_questions.jsonl"
    with warnings.catch_warnings(action="ignore", category=CapwapWarning):  # 200 of its 500 images have questions
        found = correlate("thumb", questions, data=data / "human" / "thumb", metrics=METRICS, reader=model)
    return {
        rating: {key: {"value": each[key]["pearson"], "interval": each.intervals[key]["pearson"]} for key in METRICS}
        for rating, each in {"total": found, **found.other_ratings}.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    data, work = vars(parser.parse_args()).values()
    keep_freed_memory()
    figures = {
        kind: {
            job.__name__: kept(work / f"{kind} {job.__name__}.json", job, data, model) for job in (leaderboard, thumb)
        }
        for kind, model in READERS.items()
    }
    boards = (each["leaderboard"]["systems"] for each in figures.values())
    x, y = (np.array([row["qa_f1"]["value"] for name, row in each.items() if name != "shuffled"]) for each in boards)
    record(figures | {"kendall_b_between_rankings": Coefficients(x, y)(np.ones(len(x)))[2]})


if __name__ == "__main__":
    main()
