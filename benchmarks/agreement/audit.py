"""The audit of every built-in metric and of `grounded`, on the test photographs.

DATA/photos holds captions_{train,test}.json and {vqa,visual7w,cocoqa}_{train,test}.jsonl, whose questions are pooled.
With `--split dev`, this is the audit on which the weights of `grounded` were chosen.
--only measures some again, and leaves the other figures as they are.
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

from benchmarks.common import record, results_of
from benchmarks.reproductions.capwap_runs import TARGETS
from capwap_eval import CapwapWarning, audit
from capwap_eval._core.registry import registry
from capwap_train._main import keep_freed_memory

NEEDS_WEIGHTS = ("airl", "clip_score")
IMAGES = 300


def questions(photos: Path, split: str) -> list[dict[str, Any]]:
    texts = ((photos / f"{target}_{split}.jsonl").read_text(encoding="utf-8") for target in TARGETS)
    return [json.loads(line) for text in texts for line in text.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    photos, entries = arguments.data / "photos", registry.entries()
    metrics = [name for name, entry in entries.items() if isinstance(entry.target, type) and name not in NEEDS_WEIGHTS]
    found = audit(
        arguments.only or ["grounded", *metrics],
        questions(photos, arguments.split),
        references=photos / f"captions_{arguments.split}.json",
        train_questions=questions(photos, "train"),
        train_captions=photos / "captions_train.json",
        limit=IMAGES,
        precision=arguments.precision,
    )
    shares = {
        key: {name: [round(each[side], 4) for side in ("honest_wins", "attack_wins")] for name, each in attacks.items()}
        for key, attacks in found.items()
    }
    suffix = "" if arguments.split == "test" else "_dev"
    if arguments.only:
        shares = (
            json.loads((results_of(__file__) / f"audit{suffix}.json").read_text(encoding="utf-8"))["shares"] | shares
        )
    record(
        {
            "note": "For each attack: how often the honest caption wins, and how often the attack does.",
            "reader_precision": arguments.precision,
            "images": {name: each["images"] for name, each in next(iter(found.values())).items()},
            "shares": shares,
        },
        suffix,
    )


if __name__ == "__main__":
    main()
