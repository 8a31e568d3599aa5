"""Score a captioner on a set of questions, beside the same captions shuffled between the images."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval import Reader, Report, score
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._report.statistics import Floats, bootstrap_interval, ratio

Captions = Mapping[str, str]


@dataclass(frozen=True)
class Judged:
    report: Report
    shuffled: Report
    sums: Mapping[str, tuple[float, float, int]]
    """For each image: the F1 summed over its questions, the same for the shuffled caption, and the questions."""


def read_captions(path: Path) -> dict[str, str]:
    return {str(each["image_id"]): each["caption"] for each in json.loads(path.read_text(encoding="utf-8"))}


def neighbours(keys: Iterable[str]) -> dict[str, str]:
    """As on a leaderboard, images stand in a ring by a hash of their ids."""
    ring = sorted(keys, key=lambda key: hashlib.sha256(key.encode()).digest())
    return {key: ring[index - 1] for index, key in enumerate(ring)}


def judge(captions: Captions, questions: Path, reader: Reader | None = None) -> Judged:
    asked = {key: each for key, each in load_annotations("qa_pairs", questions).values.items() if key in captions}
    ring = neighbours(asked)
    own, other = {key: captions[key] for key in ring}, {key: captions[each] for key, each in ring.items()}
    report, shuffled = (score(each, asked, metrics="capwap", reader=reader) for each in (own, other))
    rows = zip(ring, report.per_caption, shuffled.per_caption, strict=True)
    sums = {key: (a["qa_f1"] * len(asked[key]), b["qa_f1"] * len(asked[key]), len(asked[key])) for key, a, b in rows}
    return Judged(report, shuffled, sums)


def figure(report: Report, metric: str) -> dict[str, Any]:
    interval = report.intervals[metric]
    return {"value": round(report[metric], 4), "interval": interval and [round(each, 4) for each in interval]}


def contrast(pairs: Sequence[tuple[Judged, Judged | None]], less_shuffled: bool) -> dict[str, Any]:
    """The first's F1, or its margin over the shuffled captions, less the second's; averaged over the pairs.

    Images are resampled once for all the pairs, since sets of questions share images.
    """
    images = sorted({key for first, _ in pairs for key in first.sums})

    def columns(judged: Judged | None) -> Floats:
        found = np.array([(judged.sums if judged else {}).get(key, (0, 0, 0)) for key in images], float)
        return np.stack([found[:, 0] - less_shuffled * found[:, 1], found[:, 2]], 1)

    def pool(sums: Floats) -> Floats:
        values = [ratio(each) for each in np.hsplit(sums, 2 * len(pairs))]
        return np.asarray(np.mean(values[::2], 0) - np.mean(values[1::2], 0))

    rows = np.hstack([columns(each) for pair in pairs for each in pair])
    interval = bootstrap_interval(rows, pool)
    value = float(pool(rows.sum(0, keepdims=True))[0])
    return {"value": round(value, 4), "interval": interval and [round(each, 4) for each in interval]}


def shown(found: Mapping[str, Any], scale: float = 100) -> str:
    if not found["interval"]:
        return f"{found['value'] * scale:,.0f}"
    return "{:.1f} [{:.1f}, {:.1f}]".format(*(each * scale for each in (found["value"], *found["interval"])))
