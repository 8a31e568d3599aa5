"""A plan as tasks: metrics that share their captions and their questions. All input is read and checked here."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._base.images import ImageSource
from capwap_eval._core.caption_set import CaptionSet
from capwap_eval._core.contract import Metric, inputs_named
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import default_metrics, inputs_of
from capwap_eval._inputs.annotations import ByImage, load_annotations
from capwap_eval._inputs.assembly import load_tables
from capwap_eval._inputs.captions import Captions, load_some_captions
from capwap_eval._inputs.columns import QUESTIONS
from capwap_eval._inputs.examples import STANDARD_INPUTS
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sampling import sampled
from capwap_eval._inputs.suspicions import warn_of_mix_ups
from capwap_eval._inputs.systems import by_image, on_common_images
from capwap_eval._leaderboard.plan import Plan


@dataclass
class Task:
    questions: str | None  # the name of its question set
    evaluator: Evaluator
    rows: dict[str, CaptionSet]  # the systems, then the controls
    references: Mapping[str, tuple[str, ...]]  # by image, for the page, even where no metric uses them
    photographs: Mapping[str, ImageSource]  # likewise
    read: Sequence[dict[str, Any]]  # what was read from each input


def make_tasks(plan: Plan, named: Mapping[str, Metric] | None, settings: Settings) -> list[Task]:
    reading = settings.reading
    by_set = any(isinstance(each, dict) for each in plan.systems.values())
    systems = {name: _systems(plan, name, reading) for name in (plan.questions if by_set else [None])}
    first = next(iter(next(iter(systems.values())).values()))
    read = functools.cache(lambda name: load_annotations("qa_pairs", plan.questions[name], reading))
    given = plan.inputs | {"qa_pairs": None if named else list(map(read, plan.questions)) or None}
    metrics = dict(named or default_metrics(given, first, reading, plan.judge))
    wanted = inputs_of(metrics.values())
    training = {"train_captions": plan.inputs["train_captions"]} if "train_captions" in wanted else {}
    common = load_tables(plan.inputs, {*wanted, "image"}, reading)
    # A metric that asks no questions is scored once, unless the captions change with the question set.
    asking = {key: each for key, each in metrics.items() if by_set or "qa_pairs" in inputs_named(each)}
    shares: dict[str | None, dict[str, Metric]] = dict.fromkeys(plan.questions, asking)
    shares[None] = {key: each for key, each in metrics.items() if not plan.questions or key not in asking}
    evaluators = {}
    for name, share in shares.items():
        if share:
            questions = read(name) if name in plan.questions and "qa_pairs" in inputs_of(share.values()) else None
            tables = common | load_tables({"qa_pairs": questions}, (), reading)
            evaluators[name] = Evaluator.load(share, training, settings, _used_by(share, tables)), tables
    reading.check_columns(wanted, None if "qa_pairs" in wanted else reading.columns.keys() - QUESTIONS.names.keys())
    return [_task(plan, name, *each, systems[name if by_set else None]) for name, each in evaluators.items()]


def _systems(plan: Plan, questions: str | None, reading: Reading) -> dict[str, Captions]:
    files = {name: each[questions or ""] if isinstance(each, dict) else each for name, each in plan.systems.items()}
    return {name: load_some_captions(path, reading) for name, path in files.items()}


def _used_by(metrics: Mapping[str, Metric], tables: Mapping[str, ByImage]) -> dict[str, ByImage]:
    """The others would only have their gaps reported."""
    wanted = inputs_of(metrics.values())
    return {name: table for name, table in tables.items() if name in wanted or name not in STANDARD_INPUTS}


def _task(
    plan: Plan, questions: str | None, evaluator: Evaluator, tables: Mapping[str, ByImage], loaded: dict[str, Captions]
) -> Task:
    everything, linked = replace(evaluator, tables=tables).linked(list(loaded.values()))
    systems = on_common_images(dict(zip(loaded, linked, strict=True)), plan.common_images)
    kept, tables = sampled(list(systems.values()), everything.tables, plan.limit)
    systems = dict(zip(systems, kept, strict=True))
    references = tables.get("references")
    controls = {each.label: each for each in _controls(systems, plan.control, references)}
    if plan.control != [] and not controls:
        warn("There is no control row, because it takes two images.")
    if twice := systems.keys() & controls.keys():
        raise InputError(f"{show(min(twice))} is the name of a control row. Give that system another: NAME=FILE.")
    evaluator = replace(evaluator, tables=_used_by(evaluator.metrics, tables))
    rows = _joined(systems | controls, evaluator)
    read = everything.read
    for entry, (name, captions) in zip(read, systems.items(), strict=False):
        warn_of_mix_ups(captions, rows[name].examples, evaluator.needs, evaluator.settings.reading)
        entry["input"] = f"the captions of {name}"
        entry["notes"] += [f"{len(captions.spellings):,} are scored"] * (len(captions.spellings) < entry["images"])
    photographs = tables["image"].values if "image" in tables else {}
    return Task(questions, evaluator, rows, references.values if references else {}, photographs, read)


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
