"""The best single caption for all images that a search with the default reader finds on the training questions.

DATA/photos holds {vqa,visual7w,cocoqa}_train.jsonl.
"""

import argparse
import json
from pathlib import Path

from benchmarks.reproductions.capwap_runs import FOLDER, TARGETS
from capwap_eval import QAPair, load_reader
from capwap_eval._base.disk import write_atomically
from capwap_plugins.attacks import search

QUESTIONS = 600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--precision", default="fp32", choices=("fp32", "bf16"))
    arguments = parser.parse_args()
    reader, found = load_reader(precision=arguments.precision), {}
    for target in TARGETS:
        # In the file's order, on which the search's sample depends. load_annotations would group them by image.
        lines = (arguments.data / "photos" / f"{target}_train.jsonl").read_text(encoding="utf-8").splitlines()
        questions = [QAPair(each["question"], tuple(each["answers"])) for each in map(json.loads, lines)]
        tried = search(questions, QUESTIONS, reader)
        caption = max(tried, key=tried.__getitem__)
        found[target] = {"caption": caption, "train_f1": round(tried[caption], 4), "captions_tried": len(tried)}
        print(target, found[target], flush=True)
    write_atomically(FOLDER / "fixed_search.json", [json.dumps(found, indent=2), "\n"])


if __name__ == "__main__":
    main()
