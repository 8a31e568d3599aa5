"""Train every captioner of the CapWAP tables, and keep its test captions and its training curve.

DATA/photos holds images/, captions_{train,dev,test}.json and {vqa,visual7w,cocoqa}_{train,dev,test}.jsonl.
Features and checkpoints go to WORK. Run it again to resume.
"""

import argparse
import random
from pathlib import Path

from benchmarks.coco_captions import coco_captions
from benchmarks.common import results_of
from benchmarks.reproductions.training_runs import FEATURES, command, copy_recipes, run
from capwap_eval._base.disk import write_atomically
from capwap_train._features.store import Features

FOLDER = results_of(__file__) / "capwap"
TARGETS = ("vqa", "visual7w", "cocoqa")
ABLATIONS = ("visual7w-supported", "visual7w-present", "visual7w-beams")
STAGES = ("mle", *(f"{each}-rl" for each in TARGETS), "conditional", *(f"{each}-rl_syn" for each in TARGETS))
RUNS = (*STAGES, *ABLATIONS, "mle-again", *(f"{each}-grounded" for each in TARGETS))
SPARE_CAPTIONS = 100_000


def prepare(photos: Path, work: Path) -> None:
    copy_recipes(FOLDER, photos, work)
    if not (work / "spare_captions.txt").exists():
        command("features", photos / "images", "--out", work / "features", *FEATURES)
        ours = Features(work / "features")
        everything = coco_captions("train") | coco_captions("val")
        spare = [" ".join(text.split()) for key, texts in everything.items() if str(key) not in ours for text in texts]
        write_atomically(work / "spare_captions.txt", ["\n".join(random.Random(0).sample(spare, SPARE_CAPTIONS))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    arguments = parser.parse_args()
    prepare(arguments.data / "photos", arguments.work)
    for name in arguments.only:
        run(name, arguments.work, FOLDER)


if __name__ == "__main__":
    main()
