"""The sentences that explain a leaderboard. Every format shares them, so that none claims more than another."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from more_itertools import map_reduce

from capwap_eval._leaderboard.columns import MARKS, ColumnView
from capwap_eval._report.summary import line_about, notes_on

CORRELATION = (
    "A correlation describes the metric, and rates none of these systems. It says how closely the metric followed "
    "human ratings of single captions on a public set: 1 is perfectly, and 0 is not at all."
)
_TERMS = {
    "reference": "A reference is a caption of the same image that is taken to be right.",
    "reader": "The reader is a model that answers a question about the image from the caption alone.",
    "gold answer": "A gold answer is one that is taken to be right.",
    "BLEU": "BLEU is the share of a caption's n-grams that a reference also has, with a penalty for brevity.",
    "n-gram": "An n-gram is a run of n words.",
    "F1|F-score": "An F-score, or F1, is high only if little is missing and little is extra.",
}


def verdicts(columns: Sequence[ColumnView]) -> list[tuple[str, str]]:
    """The names of some columns, and what holds in each of them."""
    by_verdict = map_reduce(columns, ColumnView.verdict, lambda column: column.name)
    return [(", ".join(names), verdict) for verdict, names in by_verdict.items() if verdict]


def terms(columns: Sequence[ColumnView]) -> list[str]:
    """Explains the field's words, where the descriptions use them."""
    descriptions = [column.meaning() for column in columns]
    found: list[str] = []
    for pattern, sentence in _TERMS.items():
        if re.search(rf"\b(?:{pattern})", " ".join(descriptions + found)):
            found.append(sentence)
    return found


def notes(document: Mapping[str, Any], columns: Sequence[ColumnView]) -> list[str]:
    """How to read the table of scores."""
    by_count = map_reduce(columns, lambda column: column.images, lambda column: column.name)
    counts = [f"{count:,}" + f" for {', '.join(names)}" * (len(by_count) > 1) for count, names in by_count.items()]
    found = [f"Images: {'; '.join(counts)}.", *notes_on({each.name: each for each in columns}, min(by_count))]
    if aimless := [column.name for column in columns if column.direction == "neither"]:
        found.append(f"Neither higher nor lower is better for {', '.join(aimless)}, so there is no rank.")
    cells = [(column, cell) for column in columns for cell in column.cells.values()]
    if any(cell["rank"] for _, cell in cells):
        found.append(
            "Systems that cannot be told apart, or that are linked by a chain of such pairs, share a rank. The tests "
            f"are paired over images, at {document['level']:.0%}, and Holm-corrected within each column."
        )
    if document["controls"]:
        found.append(
            "A control is not a system. It gives each image a caption that was written for another image, so it shows "
            "what guessing earns."
        )
    marks = "".join(column.marks(cell) for column, cell in cells)
    found += [f"{mark} marks a score that is {meaning}." for mark, meaning in MARKS.items() if mark in marks]
    if any(not cell["interval"] and cell["images"] > 1 for _, cell in cells):
        found.append("A metric of the whole set, such as a vocabulary's size, has no interval, no rank and no test.")
    return found


def bold_key(document: Mapping[str, Any]) -> str:
    control = ", and is significantly better than the control" * bool(document["controls"])
    return f"A bold score is not significantly worse than any other system's{control}."


def cautions(columns: Sequence[ColumnView]) -> list[str]:
    """What the metrics say about single systems' scores."""
    found = ((name, column.cells[name]["note"]) for column in columns for name in column.systems)
    return list(dict.fromkeys(f"{name}: {note}" for name, note in found if note))


def inputs(document: Mapping[str, Any]) -> list[str]:
    return list(map(line_about, document["inputs"]))


def failures(document: Mapping[str, Any]) -> list[str]:
    return [f"{each['column']} failed: {each['message']}" for each in document["errors"]]
