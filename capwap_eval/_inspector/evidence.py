"""A caption and its findings, as `_base/pages/evidence.js` shows them. No metric is known by name, only keys."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from more_itertools import map_reduce, unique_everseen

from capwap_eval._base.errors import PluginError, warn
from capwap_eval._core.measured import MeasuredColumn
from capwap_eval._core.places import Place, places_as_written
from capwap_eval._inputs.captions import Caption
from capwap_eval._inputs.examples import QAPair

Findings: TypeAlias = Sequence[Mapping[str, Any]]

FAULTS = ("unsupported", "unanswered")
MOST_FINDINGS = 500  # of one metric on one caption
_LONGEST_TEXT = 300


class Shown(NamedTuple):
    verdict: str
    place: Place | None  # in the caption as written
    text: str
    details: str


View: TypeAlias = list[tuple[str, list[Shown], int]]


def findings_of(column: MeasuredColumn) -> Sequence[Findings]:
    """For each caption. A metric whose evidence fails keeps its scores."""
    try:
        return column.findings
    except PluginError as error:
        warn(f"The page lacks the evidence of {column.key}. {error}")
        return [[] for _ in column.captions]


def caption_view(caption: Caption) -> dict[str, Any]:
    """Its `text` as written; and, where `extract` dropped the rest, the part that was `scored`."""
    if caption.text.split() == caption.written.split():
        return {"text": caption.written}
    [scored] = places_as_written([{"start": 0, "end": len(caption.text)}], caption.text, caption.written)
    return {"text": caption.written, "scored": scored}


def evidence_view(caption: Caption, by_metric: Mapping[str, Findings], qa_pairs: Sequence[QAPair] | None) -> View:
    """Lists of findings, each with its heading and the number left out. Metrics that find the same share a list."""
    found = [(key, _with_answer_placed(each, caption.text)) for key, own in by_metric.items() for each in own]
    places = places_as_written([each for _, each in found], caption.text, caption.written)
    lists: dict[str, list[Shown]] = {}
    asked: dict[tuple[str, int], dict[str, tuple[Mapping[str, Any], Place | None]]] = {}
    repeats: Counter[tuple[str, str]] = Counter()
    for (key, finding), place in zip(found, places, strict=True):
        place = place if place and place[0] < place[1] else None
        if _is_question(finding):
            repeats[key, finding["question"]] += 1
            asked.setdefault((finding["question"], repeats[key, finding["question"]]), {})[key] = finding, place
        else:
            lists.setdefault(key, []).append(_shown(finding, place))
    alike = map_reduce(lists, lambda key: tuple(lists[key]))
    headed = [(", ".join(keys), list(shown)) for shown, keys in alike.items()]
    if asked:
        golds = map_reduce(qa_pairs or (), lambda pair: pair.question, lambda pair: pair.answers)
        headed.append(("Questions", [_question(text, own, golds.get(text, [])) for (text, _), own in asked.items()]))
    return [
        (
            heading,
            sorted(shown, key=lambda each: each.verdict not in FAULTS)[:MOST_FINDINGS],
            len(shown[MOST_FINDINGS:]),
        )
        for heading, shown in headed
    ]


def marks_in(views: Iterable[View]) -> set[str]:
    """The verdicts that are marked somewhere, for the page's key."""
    return {each.verdict for view in views for _, shown, _ in view for each in shown if each.place}


def verdict_of(finding: Mapping[str, Any]) -> str:
    if isinstance(supported := finding.get("supported"), bool):
        return "supported" if supported else "unsupported"
    if isinstance(finding.get("question"), str) and isinstance(finding.get("score"), int | float):
        return "answered" if _credit(finding) >= 1 else "partly" if _credit(finding) > 0 else "unanswered"
    return "noted"


def _credit(finding: Mapping[str, Any]) -> float:
    """Where a question's score has guessing taken off, `f1` tells how right the answer was."""
    return float(finding["f1"] if isinstance(finding.get("f1"), float) else finding["score"])


def _shown(finding: Mapping[str, Any], place: Place | None) -> Shown:
    """Its first text says what it is about, and the rest are details."""
    verdict = verdict_of(finding)
    told = ["start", "end"] * bool(place) + ["supported"] * verdict.endswith("supported")
    rest = {name: value for name, value in finding.items() if name not in told}
    about = next((name for name, value in rest.items() if isinstance(value, str)), "")
    text = _spelled(rest.pop(about, ""))
    return Shown(verdict, place, text, ", ".join(f"{name}: {_spelled(value)}" for name, value in rest.items()))


def _is_question(finding: Mapping[str, Any]) -> bool:
    return verdict_of(finding) in ("answered", "partly", "unanswered")


def _with_answer_placed(finding: Mapping[str, Any], text: str) -> Mapping[str, Any]:
    """A metric need not say where its `answer` is."""
    answer = finding.get("answer") if _is_question(finding) and "start" not in finding else None
    match = answer and isinstance(answer, str) and re.search(rf"(?i)(?<!\w){re.escape(answer)}(?!\w)", text)
    return {**finding, "start": match.start(), "end": match.end()} if match else finding


def _question(
    text: str, by_metric: Mapping[str, tuple[Mapping[str, Any], Place | None]], golds: Sequence[Sequence[str]]
) -> Shown:
    """One entry, however many metrics asked it. Where they disagree, it is partly answered."""
    verdicts = {verdict_of(each) for each, _ in by_metric.values()}
    verdict = verdicts.pop() if len(verdicts) == 1 else "partly"
    placed = [(_credit(each), place) for each, place in by_metric.values() if place]
    answers = unique_everseen(each["answer"] for each, _ in by_metric.values() if isinstance(each.get("answer"), str))
    details = [f"Read: “{_spelled(answer)}”." if answer else "No answer was read." for answer in answers]
    if golds:
        details.append(f"Gold: {_spelled('; '.join(unique_everseen(gold for own in golds for gold in own)))}.")
    if verdict == "partly":
        scores = (f"{key} {_spelled(each['score'])}" for key, (each, _) in by_metric.items())
        details.append(f"Scores: {', '.join(scores)}.")
    return Shown(verdict, max(placed, key=lambda each: each[0])[1] if placed else None, text, " ".join(details))


def _spelled(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if 0.01 <= abs(value) < 1e6 else f"{value:.2g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
