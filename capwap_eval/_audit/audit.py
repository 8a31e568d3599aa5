"""Find out which bad captions a reward prefers to an honest one."""

from __future__ import annotations

import copy
import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from more_itertools import chunked

from capwap_eval._audit.result import Audit, Trial, Trials
from capwap_eval._base.errors import InputError, chosen_from, counted, plugin_errors, show
from capwap_eval._base.specs import find_key
from capwap_eval._base.text import clean_text, has_words
from capwap_eval._core.contract import Corpus
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.extensions import Attack, check_attack
from capwap_eval._core.registry import registry
from capwap_eval._core.reward import Reward, reward, summed
from capwap_eval._core.selection import MetricLike, as_items, default_metrics, load_metrics
from capwap_eval._core.weights import Weights, preset_weights, weighted
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Caption, Captions, LetterCache, load_some_captions
from capwap_eval._inputs.examples import ANNOTATIONS, Example
from capwap_eval._inputs.sources import Input
from capwap_eval._models.hardware import Device
from capwap_eval._models.reader.loading import ReaderChoice

DEFAULT_LIMIT = 200
BATCH_SIZE = 4096

_NO_TRAINING_QUESTIONS = "With no training questions, the attacks learned from the audited ones, which flatters them."
Forged = dict[int, str]  # a cheating caption for each image that the attack applies to, by position
Rewards: TypeAlias = Weights | Reward | Iterable[MetricLike | Reward] | Mapping[str, Weights | Reward]


def audit(
    rewards: Rewards | None = None,
    qa_pairs: Input | None = None,
    *,
    references: Input | None = None,
    captions: Input | None = None,
    train_questions: Input | None = None,
    attacks: str | Attack | Iterable[str | Attack] | None = None,
    limit: int = DEFAULT_LIMIT,
    objects: Input | None = None,
    images: Input | None = None,
    train_captions: Input | None = None,
    fields: Input | None = None,
    reader: ReaderChoice | None = None,
    device: Device | None = None,
    precision: str = "fp32",
    strict: bool = False,
) -> Audit:
    """Test rewards for reward hacking: how often does a caption that cheats beat the image's honest caption?

    For each reward and attack, the result has the shares of images on which the attack wins, ties and loses.
    `qa_pairs`, `objects`, `images`, `train_captions`, `fields`, `reader`, `device`, `precision` and `strict` mean what
    they do in `score`, and the errors are the same.

    Args:
        rewards: A metric, a preset or a `Reward`; a list of those; or a mapping from names to anything that `reward`
            takes or returns. The default is each metric that the inputs allow.
        references: Each image's human captions. The honest caption is left out of them.
        captions: The honest captions. The default is each image's first reference.
        train_questions: The questions from which attacks learn common answers. The default is `qa_pairs`.
        attacks: Names that `capwap-bench metrics` lists, or `Attack` objects. The default is all that apply.
        limit: The most images to audit. They are chosen by a hash of their ids.

    Example:
        >>> found = audit("length", captions={"img1": "A dog sleeps on a sofa."}, attacks="repetition")
        >>> found["length"]["repetition"]["attack_wins"]
        1.0
    """
    settings = Settings.checked(reader, device, precision, strict)
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise InputError(f"limit is {show(limit)}. Give the number of images to audit: 1 or more.")
    chosen = _choose_attacks(attacks)
    annotations = {"qa_pairs": qa_pairs, "references": references, "objects": objects}
    kept, tables = _choose_honest(captions, Evaluator.load({}, annotations, settings).tables, strict)
    honest = Evaluator({}, tables, (), settings).join(kept, prefer_columns=False).examples
    known = Evaluator.load({}, tables if train_questions is None else tables | {"qa_pairs": train_questions}, settings)
    notes = [_NO_TRAINING_QUESTIONS] if train_questions is None and "qa_pairs" in tables else []
    others = {"images": images, "train_captions": train_captions, "fields": fields, "reader": reader}
    audited = Audited(rewards, tables | others | {"device": device, "precision": precision, "strict": strict})

    examples = honest[:limit]
    own = audited([each.caption for each in examples], examples)  # first, so that a missing input shows at once
    forged, skipped = _forge_all(chosen, attacks is not None, known.corpus(), honest, limit)

    tried = [(name, position, text) for name, each in forged.items() for position, text in each.items()]
    values = audited([text for _, _, text in tried], [examples[position] for _, position, _ in tried])
    trials: Trials = {key: {name: [] for name in forged} for key in values}
    for key, numbers in values.items():
        for (name, position, text), number in zip(tried, numbers, strict=True):
            example = examples[position]
            trials[key][name].append(Trial(example.image_id, example.caption, text, own[key][position], number))
    return Audit(trials, len(examples), skipped, notes)


def _choose_honest(
    captions: Input | None, annotations: Mapping[str, ByImage], strict: bool
) -> tuple[Captions, dict[str, ByImage]]:
    """One caption an image, and those images' annotations. They are in hash order, so the first few are a sample."""
    tables = dict(annotations)
    given = _first_references(tables.get("references")) if captions is None else load_some_captions(captions)
    for table in tables.values():
        assembly.check_lines_up(given, table)
        if not any(item.key in table.values for item in given.items):
            raise assembly.no_overlap(given, table)
    first = {item.key: item for item in reversed(given.items) if has_words(item.text)}
    if "references" in tables:
        references, letters = tables["references"], LetterCache()
        others = {
            key: tuple(text for text in references.values.get(key, ()) if letters[text] != letters[item.text])
            for key, item in first.items()
        }
        tables["references"] = replace(references, values={key: texts for key, texts in others.items() if texts})
    kept = [item for key, item in first.items() if all(key in table.values for table in tables.values())]
    lacking = f"lack a caption or {' or '.join(tables) or 'its words'} (the honest caption is not a reference)"
    if not kept:
        raise InputError(f"All the images of {given.label} {lacking}. Give two references an image, or captions too.")
    if left_out := len({item.key for item in given.items}) - len(kept):
        problem = f"{counted(left_out, 'image')} of {given.label} {lacking}."
        assembly.complain(problem, f"The audit draws on the other {len(kept):,}.", "Remove them", strict)
    kept.sort(key=lambda item: hashlib.sha256(item.key.encode()).digest())
    tables = {
        name: replace(table, values={item.key: table.values[item.key] for item in kept}, length=None, skipped=[])
        for name, table in tables.items()
    }
    return Captions(given.label, kept, None), tables


def _first_references(references: ByImage | None) -> Captions:
    if references is None:
        raise InputError(
            "An audit needs an honest caption for each image. Pass references= or --references, whose first is used; "
            "or captions= or --captions."
        )
    items = [Caption(key, references.spellings[key], each[0], each[0], {}) for key, each in references.values.items()]
    return Captions(references.label, items, references.length)


def _choose_attacks(attacks: Any) -> dict[str, Attack]:
    known = registry.extensions(Attack)
    items = known.values() if attacks is None else as_items(attacks)
    chosen = [each if isinstance(each, Attack) else known[chosen_from(known, each, "attack")] for each in items]
    if not chosen:
        raise InputError("No attack was named. Name one, or leave `attacks` out for all of them.")
    for attack in chosen:
        check_attack(attack)
    return {attack.name: copy.copy(attack) for attack in chosen}


def _forge_all(
    attacks: Mapping[str, Attack], were_named: bool, corpus: Corpus, honest: Sequence[Example], limit: int
) -> tuple[dict[str, Forged], dict[str, str]]:
    """The captions of each attack; and for each that could not be tried, the reason."""
    forged, skipped = {}, {}
    for name, attack in attacks.items():
        try:
            with plugin_errors(f"The attack {name!r} failed"):
                attack.prepare(corpus, honest)
                forged[name] = _forge(attack, honest[:limit])
        except InputError as refusal:
            if were_named:
                raise InputError(f"The attack {name!r} cannot be tried. {refusal}") from None
            skipped[name] = str(refusal)
    return forged, skipped


def _forge(attack: Attack, honest: Sequence[Example]) -> Forged:
    forged = {}
    for position, example in enumerate(honest):
        # Seeded by the caption, so that its attack does not depend on which other images are audited.
        text = attack.forge(example, random.Random(f"{attack.name} {example.caption}"))
        if not isinstance(text, str | None):
            raise TypeError(f"it gave {show(text)} for image {show(example.image_id)}, and not a caption or None")
        if text is not None and clean_text(text, "caption") != example.caption:
            forged[position] = text
    if not forged:
        raise InputError("It applies to none of these captions.")
    return forged


class Audited:
    """The rewards under audit. One reward holds all their metrics, so that a shared one is measured once."""

    def __init__(self, rewards: Rewards | None, inputs: Mapping[str, Any]) -> None:
        named = named_rewards(list(default_metrics(inputs)) if rewards is None else rewards)
        self.names = list(named)
        self._ready = {name: each for name, each in named.items() if isinstance(each, Reward)}
        sums = {name: weighted(each) for name, each in named.items() if name not in self._ready}
        metrics = [metric for chosen, _ in sums.values() for metric in chosen.values()]
        self._pooled = reward(metrics, **inputs) if metrics else None
        keys = load_metrics(metrics) if metrics else {}
        self._terms = {
            name: [(find_key(next(iter(load_metrics(chosen[key]))), keys), factor) for key, factor in factors.items()]
            for name, (chosen, factors) in sums.items()
        }

    def __call__(self, captions: Sequence[str], images: Sequence[Example]) -> dict[str, list[float]]:
        values: dict[str, list[float]] = {name: [] for name in self.names}
        for texts, own in zip(chunked(captions, BATCH_SIZE), chunked(images, BATCH_SIZE), strict=True):
            ids = [each.image_id for each in own]
            if self._pooled:
                parts = self._pooled._weigh(self._pooled._join(texts, ids), chain(*self._terms.values()))
                for name, terms in self._terms.items():
                    values[name] += summed(parts[term] for term in terms)
            # Its own references would hold the honest caption.
            sent = {name: [getattr(each, name) for each in own] for name in ANNOTATIONS if getattr(own[0], name)}
            for name, ready in self._ready.items():
                values[name] += ready(texts, ids, **sent)
        return values


def named_rewards(rewards: Any) -> dict[str, Any]:
    if isinstance(rewards, Mapping):
        named = {str(name): each for name, each in rewards.items()}
        if any(isinstance(each, int | float) for each in named.values()):
            return {"reward": rewards}
    else:
        named = {}
        for item in as_items(rewards):
            if isinstance(item, Reward):
                named[repr(item)] = item
            else:
                named |= {item: item} if preset_weights(item) else load_metrics(item)
    if not named:
        raise InputError("No reward was named. Name a metric or a preset.")
    return named
