"""How well `faithfulness` and `image_match` tell true from false, beside their shuffled control and length.

    python -m benchmarks.agreement.claims DATA_FOLDER [--sets SET ...] [--metrics METRIC ...]

The judge's answers are cached, so a second run goes on from the first. What is not named keeps its figures.
The metric asked_whole is a baseline for sets of single facts.
"""

import argparse
import json
import random
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import map_reduce

import capwap_eval
from benchmarks.agreement.claim_sets import SETS, Caption, Figure
from benchmarks.common import record, results_of
from capwap_eval import CapwapWarning, Corpus, Example, Metric, score
from capwap_eval.toolkit import Prompt
from capwap_train._main import keep_freed_memory

RESAMPLES = 2000
PLAIN_QUESTION = "Answer yes or no. Is this statement true of the image?"


@capwap_eval.metric
class AskedWhole(Metric):
    """The plain way to use the judge: one question about the caption as it stands."""

    name = "asked_whole"
    needs = ("image",)

    def prepare(self, corpus: Corpus) -> None:
        self.judge = corpus.chat_model()

    def measure(self, examples: Sequence[Example]) -> list[float]:
        prompts = [Prompt(f" {each.caption}", each.picture, PLAIN_QUESTION) for each in examples]
        return [yes for yes, _ in self.judge.choose(prompts, ["yes", "no"])]


def shuffled(pictures: Sequence[Any]) -> dict[Any, Any]:
    """For each picture, another."""
    order = sorted(set(pictures))
    random.Random(0).shuffle(order)
    return dict(zip(order, [*order[1:], order[0]], strict=True))


def scores_of(metric: str, captions: Sequence[Caption]) -> dict[Caption, dict[str, Any]]:
    distinct = list(dict.fromkeys(captions))
    records = [{"image_id": str(picture), "caption": text} for picture, text in distinct]
    report = score(records, images={str(picture): picture for picture, _ in distinct}, metrics=metric)
    evidence = map_reduce(report.evidence(metric), lambda each: (Path(each["image_id"]), each["caption"]))
    rows = zip(distinct, report.per_caption, strict=True)
    return {each: {"value": row[metric], "evidence": evidence.get(each, [])} for each, row in rows}


def with_interval(figure: Figure) -> list[float]:
    """Pictures are resampled."""
    groups = [np.array(each) for each in map_reduce(figure.cases, lambda case: case[0], lambda case: case[1:]).values()]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    values = [figure.statistic(*np.vstack([groups[each] for each in draw]).T) for draw in (range(len(groups)), *draws)]
    return [round(float(each), 4) for each in (values[0], *np.nanpercentile(values[1:], (2.5, 97.5)))]


def measure(data: Path, name: str, metric: str) -> dict[str, Any]:
    chosen = SETS[name](data)
    other = shuffled([picture for picture, _ in chosen.captions])
    control = [(other[picture], text) for picture, text in chosen.captions]
    found = scores_of(metric, [*chosen.captions, *control])  # in one run, so that a picture is encoded once
    own, moved = chosen.figures(found.__getitem__), chosen.figures(lambda each: found[other[each[0]], each[1]])
    figures = {
        kind: {"cases": len(each.cases), "own": with_interval(each), "shuffled": with_interval(moved[kind])}
        for kind, each in own.items()
    }
    means = [np.mean([found[each]["value"] for each in side]) for side in (chosen.captions, control)]
    return {"pictures": len(other), "mean_own_and_shuffled": np.round(means, 4).tolist(), "figures": figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=[each for each in SETS if each != "dev"])
    parser.add_argument("--metrics", nargs="+", default=["faithfulness", "image_match", "length"])
    arguments = parser.parse_args()
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    path = results_of(__file__) / "claims.json"
    for name in arguments.sets:
        for metric in arguments.metrics:
            found = measure(arguments.data, name, metric)
            sets = json.loads(path.read_text(encoding="utf-8"))["sets"] if path.exists() else {}
            sets.setdefault(name, {})[metric] = found
            record({"note": "Each figure has its 95% interval, by picture.", "sets": dict(sorted(sets.items()))})


if __name__ == "__main__":
    main()
