"""A plan as tasks: metrics that share their captions and their questions. All input is read and checked here."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._core.caption_set import CaptionSet
from capwap_eval._core.contract import Metric, inputs_named
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import default_metrics, inputs_of
from capwap_eval._inputs.annotations import ByImage, load_annotations
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.systems import by_image, load_systems
from capwap_eval._leaderboard.plan import Plan


@dataclass
class Task:
    questions: str | None  # the name of its question set
    evaluator: Evaluator
    rows: dict[str, CaptionSet]  # the systems, then the controls
    references: Mapping[str, tuple[str, ...]]  # by image, for the page, even where no metric uses them


def make_tasks(plan: Plan, named: Mapping[str, Metric] | None, settings: Settings) -> list[Task]:
    given: dict[str, Any] = dict(plan.inputs)
    for kind in ("references", "objects"):
        given[kind] = given[kind] and load_annotations(kind, given[kind])
    by_set = any(isinstance(each, dict) for each in plan.systems.values())
    rows = {name: _rows(plan, name, given) for name in (plan.questions if by_set else [None])}
    first = next(iter(next(iter(rows.values())).values()))
    metrics = dict(named or default_metrics(given | {"qa_pairs": plan.questions or None}, first.items))
    # A metric that asks no questions is scored once, unless the captions change with the question set.
    asking = {key: each for key, each in metrics.items() if by_set or "qa_pairs" in inputs_named(each)}
    shares: dict[str | None, dict[str, Metric]] = dict.fromkeys(plan.questions, asking)
    shares[None] = {key: each for key, each in metrics.items() if not plan.questions or key not in asking}
    references = given["references"].values if given["references"] else {}
    tasks = []
    for name, share in shares.items():
        if share:
            used = {*inputs_of(share.values()), "images", "fields"}
            files = given | {"qa_pairs": plan.questions.get(name or "")}
            evaluator = Evaluator.load(share, {key: each for key, each in files.items() if key in used}, settings)
            tasks.append(Task(name, evaluator, _joined(rows[name if by_set else None], evaluator), references))
    return tasks


def _rows(plan: Plan, questions: str | None, given: Mapping[str, Any]) -> dict[str, Captions]:
    files: dict[str, Path] = {
        name: each[questions or ""] if isinstance(each, dict) else each for name, each in plan.systems.items()
    }
    systems = load_systems(files, plan.common_images)
    controls = {each.label: each for each in _controls(systems, plan.control, given["references"])}
    if plan.control != [] and not controls:
        warn("There is no control row, because it takes two images.")
    if twice := systems.keys() & controls.keys():
        raise InputError(f"{show(min(twice))} is the name of a control row. Give that system another: NAME=FILE.")
    return systems | controls


def _joined(rows: Mapping[str, Captions], evaluator: Evaluator) -> dict[str, CaptionSet]:
    sets = {name: CaptionSet(evaluator, each, gaps_known=index > 0) for index, (name, each) in enumerate(rows.items())}
    first, *others = sets.values()
    for each in others:  # with one corpus, the references are tokenised and counted once for all systems
        if vars(each.corpus) == vars(first.corpus):
            each.corpus = first.corpus
    return sets


def control_name(source: str) -> str:
    return f"control: {source}, shuffled"


def _controls(systems: dict[str, Captions], chosen: list[str] | None, references: ByImage | None) -> list[Captions]:
    """By default one, from the references, which stays as it is when systems are added; or from the first system."""
    first = next(iter(systems))
    texts = {name: _texts(systems[name]) for name in ([first] if chosen is None else chosen)}
    if chosen is None and references:
        human = {key: references.values[key][:1] for key in texts[first] if key in references.values}
        if len(human) > 1:
            return [_shuffled("references", systems[first], human)]
    return [_shuffled(name, systems[name], found) for name, found in texts.items() if len(found) > 1]


def _texts(captions: Captions) -> dict[str, Sequence[str]]:
    return {key: [item.text for item in items] for key, items in by_image(captions).items()}


def _shuffled(source: str, captions: Captions, texts: Mapping[str, Sequence[str]]) -> Captions:
    """Images stand in a ring, ordered by a hash of their ids, and each takes the texts of the one before it."""
    images = by_image(captions)
    ring = sorted(images, key=lambda key: hashlib.sha256(key.encode()).digest())
    donor, donors = next(key for key in reversed(ring) if key in texts), {}
    for key in ring:
        donors[key], donor = donor, key if key in texts else donor
    items = [replace(own[0], written=text, text=text) for key, own in images.items() for text in texts[donors[key]]]
    return Captions(control_name(source), items, captions.length)
