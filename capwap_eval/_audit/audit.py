"""Find out which bad captions a reward prefers to an honest one."""

from typing import Any

from capwap_eval._audit.forging import choose_attacks, forge_all
from capwap_eval._audit.honest import load_honest
from capwap_eval._audit.result import Audit, Duel
from capwap_eval._audit.rewards import Audited
from capwap_eval._base.errors import InputError, show
from capwap_eval._core.corpus import Corpus
from capwap_eval._core.scoring import Settings
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._inputs.coverage import check_usable

DEFAULT_LIMIT = 200


def audit(
    rewards: Any = None,
    qa_pairs: Any = None,
    *,
    references: Any = None,
    captions: Any = None,
    train_questions: Any = None,
    attacks: Any = None,
    limit: int = DEFAULT_LIMIT,
    objects: Any = None,
    images: Any = None,
    train_captions: Any = None,
    fields: Any = None,
    reader: Any = None,
    device: Any = None,
    precision: str = "fp32",
    strict: bool = False,
) -> Audit:
    """Pit each image's honest caption against captions that cheat, on at most `limit` images.

    `rewards` is a metric, a preset or a `Reward`; a list of those; or a mapping from names to anything that `reward`
    takes or returns. The honest caption is the image's in `captions`, or else its first reference, and is left out of
    its references. Attacks learn from `train_questions`. The other arguments, and the errors, are those of `reward`.
    """
    settings = Settings.checked(reader, device, precision, strict)
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise InputError(f"limit is {show(limit)}. Give the number of images to audit: 1 or more.")
    chosen = choose_attacks(attacks)
    honest = load_honest(captions, {"qa_pairs": qa_pairs, "references": references, "objects": objects}, strict)
    training, notes = honest.tables.get("qa_pairs"), []
    if train_questions is not None:
        training = load_annotations("qa_pairs", train_questions)
        check_usable("qa_pairs", training, strict)
    elif training:
        notes.append("With no training questions, the attacks learned from the audited ones, which flatters them.")
    others = {"images": images, "train_captions": train_captions, "fields": fields, "reader": reader}
    audited = Audited(rewards, honest.tables | others | {"device": device, "precision": precision, "strict": strict})

    examples = honest.examples[:limit]
    own = audited([each.caption for each in examples], examples)  # first, so that a missing input shows at once
    tables = training, honest.tables.get("references"), honest.tables.get("objects")
    questions, texts, labels = (list(table.values.values()) if table else [] for table in tables)
    corpus = Corpus(questions, texts, labels, (), settings.reader, settings.device, precision)
    forged, skipped = forge_all(chosen, attacks is not None, corpus, honest.examples, limit)

    tried = [(name, position, text) for name, each in forged.items() for position, text in each.items()]
    values = audited([text for _, _, text in tried], [examples[position] for _, position, _ in tried])
    duels: dict[str, dict[str, list[Duel]]] = {key: {name: [] for name in forged} for key in values}
    for key, numbers in values.items():
        for (name, position, text), number in zip(tried, numbers, strict=True):
            example = examples[position]
            duels[key][name].append(Duel(example.image_id, example.caption, text, own[key][position], number))
    return Audit(duels, len(examples), skipped, notes)
