"""From photographs to a before-and-after table, in minutes on a CPU. Run it again to resume.

PHOTOS holds images/, captions_SPLIT.json and cocoqa_SPLIT.jsonl for train, dev and test, of which a part is used.
Without PHOTOS, the pictures are drawn shapes.
"""

import argparse
import json
import shutil
from dataclasses import asdict
from pathlib import Path

from benchmarks.reproductions.capwap_judge import contrast, figure, judge, read_captions, shown
from benchmarks.reproductions.drawings import write_annotations, write_pictures
from benchmarks.reproductions.training_runs import command
from capwap_eval._base.tables import Table, as_text
from capwap_eval._inputs.annotations import load_annotations
from capwap_train._features.encoders import list_photos

PHOTOGRAPHS = {"train": 1500, "dev": 150, "test": 400}
DRAWINGS = {"train": 240, "dev": 60, "test": 120}
RECIPE = """\
extends = "cpu"
out = "run"
stages = ["mle", "rl"]

[data]
features = "features"
captions = "captions_train.json"
dev_captions = "captions_dev.json"
questions = "{target}_train.jsonl"
dev_questions = "{target}_dev.jsonl"

[model]
layers = 2

[mle]
steps = {mle_steps}

[rl]
steps = 40
"""


def copy_a_part(photos: Path, work: Path) -> None:
    files = list_photos(photos / "images")
    (work / "images").mkdir(parents=True, exist_ok=True)
    for split, count in PHOTOGRAPHS.items():
        questions = load_annotations("qa_pairs", photos / f"cocoqa_{split}.jsonl").values
        captions = load_annotations("references", photos / f"captions_{split}.json").values
        keys = list(questions)[:count]
        (work / f"captions_{split}.json").write_text(json.dumps({key: captions[key] for key in keys}))
        lines = (json.dumps({"image_id": key, **asdict(pair)}) + "\n" for key in keys for pair in questions[key])
        (work / f"cocoqa_{split}.jsonl").write_text("".join(lines))
        for key in keys:
            shutil.copyfile(files[key], work / "images" / files[key].name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("photos", type=Path, nargs="?")
    arguments = parser.parse_args()
    target, mle_steps = ("cocoqa", 260) if arguments.photos else ("colours", 60)
    work = arguments.work / target
    if arguments.photos:
        copy_a_part(arguments.photos, work)
    else:
        write_pictures(work / "images", write_annotations(work, DRAWINGS))
    (work / "recipe.toml").write_text(RECIPE.format(target=target, mle_steps=mle_steps))

    command("features", work / "images", "--out", work / "features", "--size", 112)
    command("run", work / "recipe.toml")
    questions, judged, rows = work / f"{target}_test.jsonl", [], []
    for stage, label in (("mle", "Before: likelihood"), ("rl", "After: the QA reward")):
        command(
            "caption", work / "run" / stage, work / "features", "--only", questions, "--out", work / f"{stage}.json"
        )
        captions = read_captions(work / f"{stage}.json")
        judged.append(judge(captions, questions))
        scores = (shown(figure(each, "qa_f1")) for each in (judged[-1].report, judged[-1].shuffled))
        rows.append([label, *scores, next(iter(captions.values()))])
    gain = contrast([(judged[1], judged[0])], less_shuffled=False)
    title = f"Answers to {target} questions on {len(captions)} test images, by a reader that training never saw"
    notes = [f"Scores are x100, with 95% intervals. The gain is {shown(gain)}. Everything is in {work}."]
    print(as_text([Table(title, ["Captioner", "F1", "F1, shuffled", "The first caption"], rows, notes=notes)]))


if __name__ == "__main__":
    main()
