"""FACTUAL's scene graphs, for the benchmark and the tests of the SPICE metrics."""

import csv
import re
from collections import Counter
from pathlib import Path

from capwap_eval import score
from capwap_plugins.scene_graphs.parser import SpacyModel, lemma_of
from capwap_plugins.scene_graphs.tuples import ANYTHING, NUMBERS

KINDS = {1: "object", 2: "attribute", 3: "relation"}


def tuples_found(metric: str, factual: Path) -> dict[str, dict[str, float]]:
    """Precision, recall and F-score against FACTUAL's tuples, pooled. Only equal lemmas match; synonyms do not."""
    with factual.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    captions = [row["caption"] for row in rows]
    report = score(captions, references=[["a thing"]] * len(captions), metrics=metric)
    found: list[set[tuple[str, ...]]] = [set() for _ in rows]
    for finding in report.evidence(metric):
        if finding["tuple"][0] != ANYTHING:  # FACTUAL has no tuples for actions as such
            found[finding["image_id"]].add(_normal(finding["tuple"]))
    counts: Counter[tuple[str, str]] = Counter()
    for own, row in zip(found, rows, strict=True):
        gold = _gold(row["scene_graph"])
        for name, tuples in {"own": own, "gold": gold, "both": own & gold}.items():
            counts.update((kind, name) for each in tuples for kind in ("all", KINDS[len(each)]))
    return {
        kind: {
            "precision": round(counts[kind, "both"] / counts[kind, "own"], 3),
            "recall": round(counts[kind, "both"] / counts[kind, "gold"], 3),
            "f": round(2 * counts[kind, "both"] / (counts[kind, "own"] + counts[kind, "gold"]), 3),
        }
        for kind in ("all", *KINDS.values())
    }


def _gold(graph: str) -> set[tuple[str, ...]]:
    tuples: set[tuple[str, ...]] = set()
    for text in re.findall(r"\((.*?)\)", graph):
        parts = [part.strip() for part in text.split(",")]
        stated = [parts[0], parts[2]] if len(parts) == 3 and parts[1] == "is" else parts
        tuples |= {_normal(stated), _normal(parts[:1]), *([_normal(parts[2:])] if len(stated) == 3 else [])}
    return {each for each in tuples if len(each) in KINDS}


def _normal(parts: list[str]) -> tuple[str, ...]:
    """Nouns in the singular, without FACTUAL's ":1" that tells two apart, and numbers as words."""
    model = SpacyModel().find()
    nouns = {0, 2}
    return tuple(
        lemma_of(part.partition(":")[0], "NNS", model) if place in nouns else NUMBERS.get(part, part)
        for place, part in enumerate(parts)
    )
