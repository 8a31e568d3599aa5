"""Fit the blend that ships, and measure each set of ratings with a fit that left out that set and all its images.

DATA is as for agreement.py, whose values of the semantic metrics this shares through WORK.
The terms and their settings were chosen on the dev quarter of each set's images, so the rest is also shown alone.
"""

import argparse
import hashlib
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.agreement.human_ratings import SETS, measured
from benchmarks.common import record
from capwap_eval import Agreement, CapwapWarning, correlate
from capwap_eval._fit.fit import Measured, fit_all, held_out
from capwap_plugins.learned.blend import SHIPPED

WITHOUT_MODELS = ["chair_s", "length"]
TERMS = ["semantic_similarity", "alignment_precision", "alignment_recall", "contradiction", *WITHOUT_MODELS]
FITTED = ("flickr8k-expert", "composite", "pascal-50s", "thumb")
JUDGED = (*FITTED, "flickr8k-cf")  # CF rates the images of Expert, and most of its captions


def is_dev(key: str) -> bool:
    return hashlib.sha256(key.encode()).digest()[0] % 4 == 0


def load(data: Path, work: Path, name: str) -> Measured:
    scored = correlate(name, data=data / "human" / SETS[name][0], metrics=WITHOUT_MODELS)
    found = measured(data, work, name, "semantic")
    columns = [found[term]["values"] if term in found else scored._columns[term].per_caption for term in TERMS]
    return Measured(scored._rated, np.array(columns, float).T)


def figures(own: Measured, values: np.ndarray) -> dict[str, Any]:
    dev = np.array([is_dev(item.caption.key) for item in own.found.items])
    columns = {"blend": values, "without_dev": np.where(dev, np.nan, values), TERMS[0]: own.values[:, 0]}
    first, main = Agreement(own.found, {}, columns, own.found.ratings[0]), own.found.statistic

    def figure(agreement: Agreement, key: str) -> list[float]:
        sample = agreement._sample(key)
        return [round(each, 4) for each in (sample.values[main] or 0, *(sample.interval(main) or ()))]

    return {
        "statistic": main,
        "blend": figure(first, "blend"),
        "without_dev": figure(first, "without_dev"),
        "other_ratings": {name: figure(each, "blend") for name, each in first.other_ratings.items()},
        f"against_{TERMS[0]}": asdict(first.compare("blend", TERMS[0])[main]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", choices=JUDGED, default=JUDGED)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", CapwapWarning)
    loaded = {name: load(arguments.data, arguments.work, name) for name in dict.fromkeys([*FITTED, *arguments.sets])}
    training = [loaded[name] for name in FITTED]
    fit_all(TERMS, training).save(SHIPPED)
    sets = {name: figures(loaded[name], held_out(TERMS, training, loaded[name])[0]) for name in arguments.sets}
    record({"note": "Each figure has its 95% interval.", "held_out": sets})


if __name__ == "__main__":
    main()
