"""Find out which bad captions a reward prefers to an honest one."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from capwap_eval._audit.audited import Audited, Rewards
from capwap_eval._audit.forging import APPLIES_TO_NONE, Forged, choose_attacks, forge_all, search
from capwap_eval._audit.honest import choose_honest, columns_by_image, first_references, with_pictures
from capwap_eval._audit.result import Audit, Trial, Trials
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.progress import progress
from capwap_eval._core.chat_models import JudgeChoice
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.extensions import Attack, searches
from capwap_eval._core.selection import default_metrics, inputs_of, with_questions_read
from capwap_eval._inputs.captions import Caption, Captions, load_some_captions
from capwap_eval._inputs.examples import ANNOTATIONS, Example
from capwap_eval._inputs.extraction import Extract
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Input
from capwap_eval._models.hardware import Device
from capwap_eval._models.reader.loading import ReaderChoice

DEFAULT_LIMIT = 200

_NO_TRAINING_QUESTIONS = "With no training questions, the attacks learned from the audited ones, which flatters them."


def audit(
    rewards: Rewards | None = None,
    qa_pairs: Input | None = None,
    *,
    references: Input | None = None,
    captions: Input | None = None,
    train_questions: Input | None = None,
    attacks: str | Attack | Iterable[str | Attack] | None = None,
    limit: int = DEFAULT_LIMIT,
    sentences: int = 1,
    objects: Input | None = None,
    images: Input | None = None,
    train_captions: Input | None = None,
    fields: Input | None = None,
    reader: ReaderChoice | None = None,
    judge: JudgeChoice | None = None,
    max_requests: int | None = None,
    device: Device | None = None,
    precision: str = "fp32",
    strict: bool = False,
    columns: Mapping[str, str] | None = None,
    extract: Extract | None = "auto",
) -> Audit:
    """Test rewards for reward hacking: how often does a caption that cheats beat the image's honest caption?

    For each reward and attack, the result has the shares of images on which the attack wins, ties and loses.
    `qa_pairs`, `objects`, `images`, `train_captions`, `fields`, `reader`, `judge`, `max_requests`, `device`,
    `precision` and `strict` mean what they do in `score`, and the errors are the same.

    Args:
        rewards: A metric, a preset or a `Reward`; a list of those; or a mapping from names to anything that `reward`
            takes or returns. The default is each metric that the inputs allow.
        references: Each image's human captions. The honest caption is left out of them.
        captions: The honest captions. The default is each image's first reference.
        train_questions: The questions from which attacks learn common answers. The default is `qa_pairs`.
        attacks: Names that `capwap-bench metrics` lists, or `Attack` objects. The default is all that apply.
        limit: The most images to audit. They are chosen by a hash of their ids.
        sentences: With no `captions`, how many of an image's references are joined into its honest caption.
        columns: Which column plays which role, as in `score`.
        extract: Cuts each of the `captions` down, as in `score`. Attacks start from what is left, and are not cut.

    Example:
        >>> found = audit("length", captions={"img1": "A dog sleeps on a sofa."}, attacks="repetition")
        >>> found["length"]["repetition"]["attack_wins"]
        1.0
    """
    reading = Reading.checked(columns, extract, strict)
    settings = Settings.checked(
        reader, device, precision, strict, reading=reading, judge=judge, max_requests=max_requests
    )
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise InputError(f"limit is {show(limit)}. Give the number of images to audit: 1 or more.")
    if isinstance(sentences, bool) or not isinstance(sentences, int) or sentences < 1:
        raise InputError(f"sentences is {show(sentences)}. Give the number of references to join: 1 or more.")
    if sentences > 1 and captions is not None:
        raise InputError("sentences= and --sentences make honest captions out of references. Leave out the captions.")
    chosen = choose_attacks(attacks)
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    audited, loaded, kept = _load(rewards, captions, given | {"train_captions": train_captions}, settings, sentences)
    annotations = {name: table for name, table in loaded.tables.items() if name in ANNOTATIONS}
    notes: list[str] = []
    if audited.sees_pictures:
        kept, notes = with_pictures(kept, loaded, "image" in loaded.needs or bool(audited.lacking_pictures), limit)
    shown = {name: table for name, table in loaded.tables.items() if name in (*ANNOTATIONS, "image")}
    honest = Evaluator({}, shown, (), settings).join(kept, prefer_columns=False).examples
    known = Evaluator.load({}, {"qa_pairs": train_questions}, settings, annotations)
    reading.check_columns(inputs_of(audited.metrics.values()))
    notes += [_NO_TRAINING_QUESTIONS] if train_questions is None and "qa_pairs" in annotations else []
    trained_on = [each for each in known.read if each["input"] == "questions" and train_questions is not None]
    read = [*loaded.read, *(each | {"input": "training questions"} for each in trained_on)]

    audited.prepare(loaded, reader)
    items = kept.items[:limit]
    audited.check(items)  # first, so that a missing input shows at once
    forged, skipped = forge_all(chosen, attacks is not None, known.corpus(), honest, limit)
    trials = _trials(audited, items, forged)
    for name in [name for name in forged if searches(chosen[name])]:
        for key in trials:
            trials[key][name] = _searched(chosen[name], audited, key, items, honest)
    return Audit(trials, len(items), skipped, notes, read)


def _trials(audited: Audited, items: Sequence[Caption], forged: Mapping[str, Forged]) -> Trials:
    """An image's captions are rewarded side by side, the honest one first, so that a model reads its picture once."""
    tried: list[tuple[str | None, Caption, str]] = []
    for position, item in enumerate(items):
        tried.append((None, item, item.text))
        tried += [(name, item, texts[position]) for name, texts in forged.items() if position in texts]
    values = audited([text for _, _, text in tried], [item for _, item, _ in tried])
    trials: Trials = {key: {name: [] for name in forged} for key in values}
    for key, numbers in values.items():
        for (name, item, text), number in zip(tried, numbers, strict=True):
            if name is None:
                honest = number
            else:
                trials[key][name].append(Trial(item.image_id, item.text, text, honest, number))
    return trials


def _searched(
    attack: Attack, audited: Audited, key: str, items: Sequence[Caption], honest: Sequence[Example]
) -> list[Trial]:
    trials = []
    with progress(len(items), f"Searching against {key}", "image") as bar:
        for item, example in zip(items, honest, strict=False):
            reward = functools.partial(audited.of_one_image, key, item)
            if (text := search(attack, example, reward)) is not None:
                trials.append(Trial(item.image_id, item.text, text, *reward([item.text, text])))
            bar.update()
    if not trials:
        raise InputError(f"The attack {attack.name!r} cannot be tried. {APPLIES_TO_NONE}")
    return trials


def _load(
    rewards: Rewards | None, captions: Input | None, given: Mapping[str, Any], settings: Settings, sentences: int
) -> tuple[Audited, Evaluator, Captions]:
    """The rewards, their inputs, and one honest caption for each image."""
    written = None if captions is None else load_some_captions(captions, settings.reading)
    records = written if all(given[name] is None for name in ANNOTATIONS) else None
    given = with_questions_read(given, settings.reading)
    if rewards is None:
        rewards = list(default_metrics(given, records, settings.reading, settings.chat_models.judge))
    audited = Audited(rewards)
    loaded = Evaluator.load(audited.metrics, given, settings, find_pictures=audited.sees_pictures)
    loaded, [honest] = loaded.linked([written or first_references(loaded.tables.get("references"), sentences)])
    lacking = [name for name in ANNOTATIONS if name in inputs_of(audited.metrics.values()) - loaded.tables.keys()]
    carried = columns_by_image(honest, lacking, settings.reading)
    kept, tables = choose_honest(honest, {**loaded.tables, **carried}, settings.strict)
    return audited, replace(loaded, tables=tables, read=loaded.read if written else loaded.read[1:]), kept
