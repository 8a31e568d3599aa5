"""Every built-in metric's agreement with people, on each public set of ratings.

    python -m benchmarks.agreement.human_ratings DATA_FOLDER [--work FOLDER] [--parts PART ...]

It reads `human`, and for THumB `coco/karpathy_test_questions.jsonl` and `coco/val2014_objects.json.gz`. Elsewhere CHAIR
takes the objects from the references. The training captions are COCO's train2014. The Java metrics take about an hour,
and the semantic ones half as long: with --work, finished parts are kept there and a second run goes on from them.
--parts measures only some, and leaves the other figures as they are.

It also writes the figures that a leaderboard shows beside its columns.
"""

import argparse
import json
import tempfile
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.coco_captions import coco_captions
from benchmarks.common import ROOT, in_new_process, kept, record, results_of
from capwap_eval import CapwapWarning, correlate
from capwap_eval._base.disk import write_atomically
from capwap_eval._core.registry import registry
from capwap_train._main import keep_freed_memory

SETS = {
    "thumb": ("thumb", "standard"),
    "flickr8k-expert": ("flickr8k", "standard"),
    "flickr8k-cf": ("flickr8k", "standard"),
    "composite": ("composite", "standard"),
    "pascal-50s": ("pascal50s", "standard"),
    "thumb with-human": ("thumb", "with-human"),
}
PARTS = {
    "spice": ["spice"],
    "semantic": ["semantic_similarity", "alignment_precision", "alignment_recall", "entailment", "contradiction"],
    "grounded": ["qa_gain", "disfluency", "wordiness", "brevity", "wrong_articles"],
}
RAIRL_METRICS = ["bleu_1", "bleu_4", "cider"]
SHIPPED = ROOT / "capwap_eval" / "_leaderboard" / "agreement.json"


def measure(data: Path, title: str, folder: str, protocol: str, metrics: list[str]) -> dict[str, Any]:
    keep_freed_memory()
    name, inputs = title.split()[0], dict[str, Any]()
    if name == "thumb":
        inputs["qa_pairs"] = data / "coco" / "karpathy_test_questions.jsonl"
        inputs["objects"] = data / "coco" / "val2014_objects.json.gz"
    if "novel_sentences" in metrics:
        inputs["train_captions"] = coco_captions("train")
    warnings.simplefilter("ignore", CapwapWarning)  # of coverage, which the counts record
    found = correlate(name, data=data / "human" / folder, protocol=protocol, metrics=metrics, **inputs)
    main = found.protocol["statistic"]
    ratings = {found.protocol["rating"]: found, **found.other_ratings}
    figures: dict[str, Any] = {key: {"statistic": main, **found.counts[key]} for key in found}
    for rating, each in ratings.items():
        intervals = each.intervals
        for key, values in each.items():
            ends = intervals[key][main]
            figures[key][rating] = ends and [round(number, 4) for number in (values[main] or 0, *ends)]
    for key, signature in found.signature.items():
        figures[key]["signature"] = signature
        figures[key]["values"] = [row["scores"][key] for row in found.per_caption]
        if "qa_pairs" in signature["inputs"] and "cider" in found:  # CIDEr on the images that have questions
            gaps = {rating: each.compare(key, "cider")[main] for rating, each in ratings.items()}
            figures[key]["against_cider"] = {
                rating: {"cider": round(gap.b, 4), "p": gap.p_value} for rating, gap in gaps.items()
            }
    if main == "accuracy" and "bleu_4" in found:
        figures["bleu_4"]["with_near_ties"] = accuracy_with_near_ties(found.per_caption, "bleu_4")
    return figures


def accuracy_with_near_ties(rows: list[dict[str, Any]], key: str) -> float:
    """Only its tiny constants keep a poor caption's BLEU-4 above 0. Here a lead of 1e-9 or less is a tie."""
    pairs = zip(rows[::2], rows[1::2], strict=True)
    leads = [(a["scores"][key] - b["scores"][key]) * (1 if a["ratings"][0] else -1) for a, b in pairs]
    return round(sum(0.5 if abs(lead) <= 1e-9 else lead > 0 for lead in leads) / len(leads), 4)


def ship(sets: dict[str, dict[str, Any]]) -> None:
    """Each figure goes with the settings that it was measured under."""
    before = json.loads(SHIPPED.read_text(encoding="utf-8"))["metrics"]
    metrics: dict[str, Any] = {}
    for name, rating in {"flickr8k-expert": "rating", "thumb": "total"}.items():
        for key, figures in sets[name].items():
            signature = figures["signature"]
            settings = {part: signature[part] for part in signature.keys() - {"images", "image_ids", "inputs"}}
            entry = metrics.setdefault(key, {"settings": settings, "sets": {}})
            if figures[rating]:
                value, *interval = figures[rating]
                entry["sets"][name] = {part: figures[part] for part in ("statistic", "images")}
                entry["sets"][name] |= {"value": value, "interval": interval}
    source = "benchmarks/agreement/human_ratings.py, on the ratings of Hodosh et al. 2013 and Kasai et al. 2022"
    others = [each for each in before if each["settings"]["metric"] not in metrics]
    lines = ",\n".join(json.dumps(each, sort_keys=True) for each in [*others, *metrics.values()])
    write_atomically(SHIPPED, [f'{{"source": "{source}", "metrics": [\n{lines}\n]}}\n'])


def measured(data: Path, work: Path, title: str, part: str) -> dict[str, Any]:
    """A part's figures on a set, with each metric's value for each caption."""
    kinds = {name: entry.target for name, entry in registry.entries().items() if isinstance(entry.target, type)}
    # blend.py, picture_ratings.py and rairl_rewards.py measure the blend and the metrics that see the picture.
    apart = {"blend", *(name for name, kind in kinds.items() if "image" in kind.needs), *chain(*PARTS.values())}
    names = PARTS.get(part) or [name for name in kinds if name not in apart]
    folder, protocol = SETS[title]
    usable = [name for name in names if folder == "thumb" or "qa_pairs" not in kinds[name.partition(":")[0]].needs]
    return dict(kept(work / f"{title} {part}.json", in_new_process, measure, data, title, folder, protocol, usable))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--parts", nargs="+", choices=["quick", *PARTS], default=["quick", *PARTS])
    arguments = parser.parse_args()
    sets: dict[str, dict[str, Any]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        for part in arguments.parts:
            for title in SETS:
                sets.setdefault(title, {}).update(measured(arguments.data, work, title, part))
        if "quick" in arguments.parts:
            job = arguments.data, "composite", "composite", "rairl", RAIRL_METRICS
            sets["composite rairl"] = kept(work / "composite rairl.json", in_new_process, measure, *job)
    ship(sets)
    for figures in (each for found in sets.values() for each in found.values()):
        del figures["signature"], figures["values"]
    before = json.loads((results_of(__file__) / "human_ratings.json").read_text(encoding="utf-8"))["sets"]
    merged = {title: before.get(title, {}) | sets.get(title, {}) for title in before | sets}
    record({"note": "Each rating has the value and its 95% interval.", "sets": merged})


if __name__ == "__main__":
    main()
