"""spice and spice_fast: agreement with the Flickr8k-Expert ratings, speed, and the tuples of FACTUAL.

    python -m benchmarks.agreement.scene_graphs FLICKR8K_FOLDER factual_dev.csv

Each metric runs in a new process. The start is the time to score one other caption, which loads the models.
"""

import argparse
import time
from pathlib import Path
from typing import Any

from benchmarks.agreement.scene_graph_data import tuples_found
from benchmarks.common import in_new_process, record
from capwap_eval import correlate, score
from capwap_eval._agreement.named_sets import NAMED_SETS


def run(metric: str, flickr8k: Path, factual: Path) -> dict[str, Any]:
    pairs = NAMED_SETS["flickr8k-expert"].load("flickr8k-expert", flickr8k, "standard").items
    captions, references = [each.caption.text for each in pairs], [each.references for each in pairs]
    start = time.perf_counter()
    score(["a red sofa"], references=[["a sofa"]], metrics=metric)
    loaded = time.perf_counter()
    score(captions, references=references, metrics=metric)
    end = time.perf_counter()
    agreement = correlate("flickr8k-expert", data=flickr8k, metrics=metric)
    return {
        "pairs": len(pairs),
        "tau_c": round(agreement[metric]["kendall_c"] or 0, 4),
        "start_seconds": round(loaded - start, 1),
        "scoring_seconds": round(end - loaded, 1),
        "factual": tuples_found(metric, factual),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flickr8k", type=Path)
    parser.add_argument("factual", type=Path)
    paths = vars(parser.parse_args()).values()
    java, fast = (in_new_process(run, metric, *paths) for metric in ("spice", "spice_fast"))
    totals = [each["start_seconds"] + each["scoring_seconds"] for each in (java, fast)]
    ratios = {"scoring": java["scoring_seconds"] / fast["scoring_seconds"], "with_start": totals[0] / totals[1]}
    record({"spice": java, "spice_fast": fast, "ratios": {name: round(value, 1) for name, value in ratios.items()}})


if __name__ == "__main__":
    main()
