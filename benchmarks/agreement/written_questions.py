"""Do questions that a model writes from the pictures alone rank ten published systems as people's questions do?

    python -m benchmarks.agreement.written_questions DATA_FOLDER WORK_FOLDER [--limit N]

It reads `systems`, `coco/karpathy_test_references.json` and `photos/images`, and the result of
benchmarks/reproductions/leaderboard.py. The models' answers are cached, so a second run goes on from the first.
"""

import argparse
import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.agreement.claims import shuffled
from benchmarks.common import ROOT, record
from capwap_eval import CapwapWarning, Report, compare, score
from capwap_eval._agreement.coefficients import Coefficients
from capwap_eval._base.ids import image_key
from capwap_eval.toolkit import load_annotations, load_captions
from capwap_train._main import keep_freed_memory

METRIC, BEST = "qa_accuracy", "vinvl2021"


def by_peoples_questions() -> dict[str, float]:
    table = json.loads((ROOT / "benchmarks/reproductions/results/leaderboard.json").read_text(encoding="utf-8"))[
        "table"
    ]
    rows = [[cell.strip() for cell in line.split("|")[1:3]] for line in table if line.startswith("| ")]
    return {name.replace("\\", ""): float(cell.split()[0].rstrip("‡†")) for name, cell in rows if name[-4:].isdigit()}


def write_questions(pictures: list[Path], work: Path, limit: int | None) -> dict[str, Any]:
    (work / "photos").mkdir(parents=True, exist_ok=True)
    for each in pictures:
        shutil.copy(each, work / "photos")
    arguments = ["photos", "--out", "questions.jsonl", "--format", "json", *(["--limit", str(limit)] if limit else [])]
    command = [sys.executable, "-m", "capwap_eval.bench", "questions", *arguments]
    return dict(json.loads(subprocess.run(command, check=True, cwd=work, stdout=subprocess.PIPE).stdout))


def figure(report: Report) -> list[float]:
    return [round(each, 4) for each in (report[METRIC], *(report.intervals[METRIC] or ()))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--limit", type=int)
    data, work, limit = vars(parser.parse_args()).values()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    systems = {path.stem: {int(key): text for key, text in load_captions(path)} for path in data.glob("systems/*.json")}
    pictures = [each for each in data.glob("photos/images/*") if all(int(each.stem) in x for x in systems.values())]
    counts = write_questions(pictures, work, limit)
    written = load_annotations("qa_pairs", work / "questions.jsonl")
    questions = {int(image_key(key)): own for key, own in written.items()}
    references = load_annotations("references", data / "coco/karpathy_test_references.json")
    human = {int(key): own[0] for key, own in references.items()}
    controls = {"human": human, "shuffled": {key: human[other] for key, other in shuffled(list(questions)).items()}}
    reports = {
        name: score({key: captions[key] for key in questions}, questions, metrics=METRIC)
        for name, captions in sorted((systems | controls).items())
    }
    people = by_peoples_questions()
    ranked = Coefficients(np.array([reports[name][METRIC] for name in people]), np.array(list(people.values())))
    chance = float(np.mean([each["without_caption"] for each in reports["human"].evidence(METRIC)]))
    gaps = {name: compare(reports[BEST], reports[name])[METRIC] for name in reports if name.endswith("2016")}
    record(
        {
            "questions": counts,
            METRIC: {name: figure(each) for name, each in reports.items()},
            "without_caption": round(chance, 4),
            "shuffled_over_human": round(
                (reports["shuffled"][METRIC] - chance) / (reports["human"][METRIC] - chance), 3
            ),
            "spearman_with_peoples_questions": round(ranked(np.ones(len(people)))[1], 3),
            f"p_of_{BEST}_against": {name: each.p_value for name, each in gaps.items()},
        }
    )


if __name__ == "__main__":
    main()
