"""The sets on which the metrics that see the picture are measured: their captions, and each set's figures."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from more_itertools import map_reduce

from benchmarks.agreement.falsified import falsified_pairs
from capwap_eval.toolkit import load_annotations, load_captions
from capwap_plugins.hallucination.mentions import CONTEXTUAL, MentionFinder
from capwap_plugins.hallucination.vocabulary import built_in

MOST_OF_A_TYPE = 50

Place = tuple[int, int]
Caption = tuple[Path, str]  # with its picture
Scored = Callable[[Caption], dict[str, Any]]  # a metric's `value` and `evidence`
Case = tuple[Path, float, float]  # the picture, the metric's number, and the truth


@dataclass(frozen=True)
class Figure:
    statistic: Callable[[np.ndarray, np.ndarray], float]
    cases: Sequence[Case]


@dataclass(frozen=True)
class ClaimSet:
    captions: Sequence[Caption]
    figures: Callable[[Scored], dict[str, Figure]]


def auc(values: np.ndarray, truths: np.ndarray) -> float:
    false, true = np.sort(values[truths == 0]), values[truths == 1]
    below = (np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")) / 2
    return float(below.mean() / len(false)) if len(true) and len(false) else 0.5


def wins(true: np.ndarray, false: np.ndarray) -> float:
    """A tie counts as a loss."""
    return float((true > false + 1e-9).mean())


def pearson(values: np.ndarray, ratings: np.ndarray) -> float:
    return float(np.corrcoef(values, ratings)[0, 1])


def _records(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def _photograph(data: Path, image_id: Any) -> Path:
    return data / "photos/images" / f"{int(image_id):012d}.jpg"


def _pairs(rows: Sequence[tuple[str, Path, str, str]]) -> ClaimSet:
    """A row is a kind, a picture, a true caption and a false one."""

    def figures(scored: Scored) -> dict[str, Figure]:
        cases = map_reduce(
            rows, lambda row: row[0], lambda row: (row[1], scored(row[1:3])["value"], scored((row[1], row[3]))["value"])
        )
        return {kind: Figure(wins, cases[kind]) for kind in sorted(cases)}

    return ClaimSet([(picture, text) for _, picture, *texts in rows for text in texts], figures)


def _rated(name: str, statistic: Callable[..., float], rows: Sequence[tuple[Path, str, float]]) -> ClaimSet:
    def figures(scored: Scored) -> dict[str, Figure]:
        return {name: Figure(statistic, [(picture, scored((picture, text))["value"], r) for picture, text, r in rows])}

    return ClaimSet([(picture, text) for picture, text, _ in rows], figures)


def dev(data: Path) -> ClaimSet:
    return _pairs(
        [(each.kind, _photograph(data, each.image_id), each.true, each.false) for each in falsified_pairs(data)]
    )


def sugarcrepe(data: Path) -> ClaimSet:
    """Every replaced object, and a sample of each other type on the same pictures, which are most of the cost."""
    by_type = map_reduce(_records(data / "claims/sugarcrepe/pairs.jsonl"), lambda each: each["type"])
    rows = by_type.pop("replace_obj")
    pictures = {each["image"] for each in rows}
    for own in ([each for each in own if each["image"] in pictures] for own in by_type.values()):
        rows += random.Random(0).sample(own, min(len(own), MOST_OF_A_TYPE))
    return _pairs([(each["type"], data / each["image"], each["caption"], each["negative"]) for each in rows])


def dfoil(data: Path) -> ClaimSet:
    rows = [each for each in _records(data / "claims/dfoil/captions.jsonl") if each["image"] and each["corrected"]]
    return _pairs([("corrected", data / each["image"], each["corrected"], each["caption"]) for each in rows])


def faithscore(data: Path) -> ClaimSet:
    """Each fact is scored as a caption of its own."""
    answers = _records(data / "claims/faithscore/answers.jsonl")
    facts = [(data / each["image"], fact["text"], float(fact["true"])) for each in answers for fact in each["facts"]]
    return _rated("facts", auc, facts)


def context_matters(data: Path) -> ClaimSet:
    rows = [each for each in _records(data / "human/context_matters/descriptions.jsonl") if each["blv"]]
    rated = [(data / each["image"], each["caption"], fmean(one["overall"] for one in each["blv"])) for each in rows]
    return _rated("blind_raters", pearson, rated)


def llava(data: Path) -> ClaimSet:
    """Each object that a caption names is a case. It is true if CHAIR finds it in the labels or the references."""
    finder = MentionFinder(built_in(), CONTEXTUAL, ())
    labels = json.loads((data / "photos/objects.json").read_text(encoding="utf-8"))
    files = (data / f"photos/captions_{split}.json" for split in ("dev", "test"))
    references = {int(key): each for path in files for key, each in load_annotations("references", path).items()}
    captions = [
        (int(key), text) for key, text in load_captions(data / "systems_long/llava.json") if int(key) in references
    ]

    def cases(scored: Scored, pooled: Callable[[list[float]], float]) -> Iterator[Case]:
        for key, text in captions:
            truth = {*labels[str(key)], *(name for each in references[key] for _, name in finder.mentions(each, {}))}
            picture, mentions = (
                _photograph(data, key),
                zip(finder.mentions(text, {}), finder.places(text, {}), strict=True),
            )
            found = scored((picture, text))
            for name, places in map_reduce(mentions, lambda each: each[0][1], lambda each: each[1]).items():
                yield picture, _at(text, places, found, pooled), float(name in truth)

    def figures(scored: Scored) -> dict[str, Figure]:
        return {
            "objects": Figure(auc, list(cases(scored, min))),
            "objects_by_mean": Figure(auc, list(cases(scored, fmean))),
        }

    return ClaimSet([(_photograph(data, key), text) for key, text in captions], figures)


def _at(text: str, places: Sequence[Place], found: dict[str, Any], pooled: Callable[[list[float]], float]) -> float:
    """What the evidence says at these places. What it does not mark passes as true."""
    if not found["evidence"]:
        return float(found["value"])
    placed = [_placed(each, text) for each in found["evidence"]]
    return pooled([value for start, end, value in placed if any(start < b and a < end for a, b in places)] or [1.0])


def _placed(finding: dict[str, Any], text: str) -> tuple[int, int, float]:
    if "sentence" in finding:
        return (start := text.find(finding["sentence"])), start + len(finding["sentence"]), finding["match"]
    return finding["start"], finding["end"], finding["probability"]


SETS = {each.__name__: each for each in (faithscore, llava, sugarcrepe, dfoil, context_matters, dev)}
