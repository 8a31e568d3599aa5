"""Train every captioner and reward of the rAIRL tables, and keep its test captions and its training curve.

DATA/photos holds images/, captions_{train,dev,test}.json and objects.json.
Features and checkpoints go to WORK. Run it again to resume.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from benchmarks.common import results_of
from benchmarks.reproductions.training_runs import FEATURES, command, copy_recipes, run
from capwap_train._loop.loop import Loop

FOLDER = results_of(__file__) / "rairl"
LABELS = {
    "mle": "MLE",
    "rl": "RL",
    "gan": "GAN",
    "airl": "AIRL",
    "rairl": "rAIRL",
    "rairl-mismatched": "rAIRL, mismatched",
    "no-constant": "rAIRL without the constant term",
    "no-conditional": "rAIRL without the conditional term",
    "rairl-mle": "rAIRL+MLE",
    "rairl-rl": "rAIRL+RL",
    "gan-gentle": "GAN, small steps",
    "airl-gentle": "AIRL, small steps",
    "robust-mle": "Up-Down, robust split",
    "robust-rairl": "rAIRL(Up-Down), robust split",
    "att2in-mle": "Att2in",
    "att2in-rairl": "rAIRL(Att2in)",
}


def prepare(photos: Path, work: Path) -> None:
    copy_recipes(FOLDER, photos, work)
    if not (work / "robust" / "split.json").exists():
        command("features", photos / "images", "--out", work / "features", *FEATURES)
        captions, sizes = sorted(photos.glob("captions_*.json")), ("--dev", 400, "--test", 1100)
        command("split", *captions, "--objects", photos / "objects.json", *sizes, "--out", work / "robust")


def evaluate_trained_steps(loop: Loop, number: int, evaluate: Callable[[Loop, int], None] = Loop._evaluate) -> None:
    """A stage hands on step 0 if no later one beats it, which would give every losing method the row of MLE."""
    evaluate(loop, number)
    if number == 0:
        loop.progress["best"] = None


@mock.patch.object(Loop, "_evaluate", evaluate_trained_steps)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=LABELS, default=LABELS)
    arguments = parser.parse_args()
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "16384")  # an LSTM's shrinking batches need many bf16 kernels
    prepare(arguments.data / "photos", arguments.work)
    for name in arguments.only:
        run(name, arguments.work, FOLDER)


if __name__ == "__main__":
    main()
