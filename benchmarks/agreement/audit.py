"""The audit of every built-in metric and of `grounded`, on the test photographs.

DATA/photos holds captions_{train,test}.json and {vqa,visual7w,cocoqa}_{train,test}.jsonl, whose questions are pooled.
With `--split dev`, this is the audit on which the weights of `grounded` were chosen.
--pictures audits the metrics that see the picture instead, on fewer photographs, and again with the pictures shuffled.
--only measures some again, and leaves the other figures as they are.
"""

import argparse
import functools
import json
import warnings
from pathlib import Path
from typing import Any

from benchmarks.agreement.claims import shuffled
from benchmarks.common import record, results_of
from benchmarks.reproductions.capwap_runs import TARGETS
from capwap_eval import Audit, CapwapWarning, audit
from capwap_eval._core.registry import registry
from capwap_train._main import keep_freed_memory

IMAGES, PICTURES = 300, 40
OF_PICTURES = ["image_match", "faithfulness", "supported_claims", "image_blend:references=false", "image_blend"]


def questions(photos: Path, split: str) -> list[dict[str, Any]]:
    texts = ((photos / f"{target}_{split}.jsonl").read_text(encoding="utf-8") for target in TARGETS)
    return [json.loads(line) for text in texts for line in text.splitlines()]


def shares_of(found: Audit) -> dict[str, Any]:
    return {
        key: {name: [round(each[side], 4) for side in ("honest_wins", "attack_wins")] for name, each in attacks.items()}
        for key, attacks in found.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.add_argument("--pictures", action="store_true")
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    photos = arguments.data / "photos"
    kinds = {name: entry.target for name, entry in registry.entries().items() if isinstance(entry.target, type)}
    run = functools.partial(
        audit,
        qa_pairs=questions(photos, arguments.split),
        references=photos / f"captions_{arguments.split}.json",
        train_questions=questions(photos, "train"),
        train_captions=photos / "captions_train.json",
        precision=arguments.precision,
    )
    suffix = "_pictures" * arguments.pictures + "_dev" * (arguments.split == "dev")
    if arguments.pictures:
        metrics, pictures = arguments.only or OF_PICTURES, {int(each.stem): each for each in photos.glob("images/*")}
        found = run(metrics, images=pictures, limit=PICTURES)
        other = shuffled([int(each.image_id) for each in found._trials[metrics[0]]["silence"]])
        control = run(metrics, images={key: pictures[other.get(key, key)] for key in pictures}, limit=PICTURES)
        shares = shares_of(found) | {f"{key}, shuffled": each for key, each in shares_of(control).items()}
    else:
        blind = [name for name, kind in kinds.items() if "image" not in kind.needs]
        found = run(arguments.only or ["grounded", *blind], limit=IMAGES)
        shares = shares_of(found)
    if arguments.only:
        before = (results_of(__file__) / f"audit{suffix}.json").read_text(encoding="utf-8")
        shares = json.loads(before)["shares"] | shares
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
