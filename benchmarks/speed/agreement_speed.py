"""Scoring and 1,000 bootstrap samples on Flickr8k-Expert, against pycocoevalcap's scoring alone.

    python -m benchmarks.speed.agreement_speed FLICKR8K_FOLDER

Ours is the whole `capwap-bench correlate` command, with its start, for CIDEr, BLEU-4 and ROUGE-L. Theirs is timed after
its imports and the reading of the files: on the protocol's 16,992 rows, and on the 5,664 distinct pairs.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.coco_captions import pycocoevalcap_scores
from benchmarks.common import in_new_process, record
from capwap_eval._agreement.named_sets import NAMED_SETS

ROUNDS = 5


def ours(folder: Path) -> float:
    command = [sys.executable, "-m", "capwap_eval.bench", "correlate", "flickr8k-expert", "--data", str(folder)]
    start = time.perf_counter()
    subprocess.run([*command, "--metrics", "cider", "bleu_4", "rouge_l"], check=True, capture_output=True)
    return time.perf_counter() - start


def theirs(folder: Path, copies: int) -> float:
    rows = NAMED_SETS["flickr8k-expert"].load("flickr8k-expert", folder, "standard").items * copies
    references = {number: row.references or () for number, row in enumerate(rows)}
    return pycocoevalcap_scores(references, {number: [row.caption.text] for number, row in enumerate(rows)})["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rounds = [(ours(folder), *(in_new_process(theirs, folder, copies) for copies in (3, 1))) for _ in range(ROUNDS)]
    seconds = [round(statistics.median(each), 2) for each in zip(*rounds, strict=True)]
    shares = {
        name: sorted(round(each[0] / each[side], 3) for each in rounds)
        for side, name in enumerate(("rows", "pairs"), 1)
    }
    record({"seconds": dict(zip(("ours", "rows", "pairs"), seconds, strict=True)), "our_time_over_theirs": shares})


if __name__ == "__main__":
    main()
