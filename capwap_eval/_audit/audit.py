"""Find out which bad captions a reward prefers to an honest one."""

from __future__ import annotations

from collections.abc import Iterable

from capwap_eval._audit.forging import choose_attacks, forge_all
from capwap_eval._audit.honest import choose_honest
from capwap_eval._audit.result import Audit, Trial
from capwap_eval._audit.rewards import Audited, Rewards
from capwap_eval._base.errors import InputError, show
from capwap_eval._core.attack import Attack
from capwap_eval._core.evaluator import Device, Evaluator, ReaderChoice, Settings
from capwap_eval._inputs.sources import Input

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

    Args:
        rewards: A metric, a preset or a `Reward`; a list of those; or a mapping from names to anything that `reward`
            takes or returns. The default is each metric that the inputs allow.
        qa_pairs: Each image's questions. This and the other inputs take the forms that `score` takes.
        references: Each image's human captions. The honest caption is left out of them.
        captions: The honest captions. The default is each image's first reference.
        train_questions: The questions from which attacks learn common answers. The default is `qa_pairs`.
        attacks: Names that `capwap-bench metrics` lists, or `Attack` objects. The default is all that apply.
        limit: The most images to audit. They are chosen by a hash of their ids.
        objects: The names of the objects in each image.
        images: A folder of pictures that are named by image id, or a mapping to them.
        train_captions: The captions that `novel_sentences` compares with.
        fields: Further values for each image.
        reader: The model that answers questions: a hub name, a folder or a `Reader`.
        device: "cpu", "cuda", "cuda:N" or "mps".
        precision: The reader's: "fp32", "bf16" or "fp16".
        strict: Raise, and do not just warn, where an image lacks an input or an input holds unusable items.

    Returns:
        For each reward and attack, the shares of images on which the attack wins, ties and loses.

    Example:
        >>> found = audit("length", captions={"img1": "A dog sleeps on a sofa."}, attacks="repetition")
        >>> found["length"]["repetition"]["attack_wins"]
        1.0
    """
    settings = Settings.checked(reader, device, precision, strict)
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise InputError(f"limit is {show(limit)}. Give the number of images to audit: 1 or more.")
    chosen = choose_attacks(attacks)
    annotations = {"qa_pairs": qa_pairs, "references": references, "objects": objects}
    kept, tables = choose_honest(captions, Evaluator.load({}, annotations, settings).tables, strict)
    honest = Evaluator({}, tables, (), settings).join(kept, prefer_columns=False).examples
    known = Evaluator.load({}, tables if train_questions is None else tables | {"qa_pairs": train_questions}, settings)
    notes = [_NO_TRAINING_QUESTIONS] if train_questions is None and "qa_pairs" in tables else []
    others = {"images": images, "train_captions": train_captions, "fields": fields, "reader": reader}
    audited = Audited(rewards, tables | others | {"device": device, "precision": precision, "strict": strict})

    examples = honest[:limit]
    own = audited([each.caption for each in examples], examples)  # first, so that a missing input shows at once
    forged, skipped = forge_all(chosen, attacks is not None, known.corpus(), honest, limit)

    tried = [(name, position, text) for name, each in forged.items() for position, text in each.items()]
    values = audited([text for _, _, text in tried], [examples[position] for _, position, _ in tried])
    trials: dict[str, dict[str, list[Trial]]] = {key: {name: [] for name in forged} for key in values}
    for key, numbers in values.items():
        for (name, position, text), number in zip(tried, numbers, strict=True):
            example = examples[position]
            trials[key][name].append(Trial(example.image_id, example.caption, text, own[key][position], number))
    return Audit(trials, len(examples), skipped, notes)
