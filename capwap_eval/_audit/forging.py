"""Run the attacks: from honest captions to captions that cheat."""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from capwap_eval._base.errors import InputError, chosen_from, plugin_errors, show
from capwap_eval._base.text import clean_text
from capwap_eval._core.contract import Corpus
from capwap_eval._core.extensions import Attack, check_attack, searches
from capwap_eval._core.registry import registry
from capwap_eval._core.selection import as_items
from capwap_eval._inputs.examples import Example

APPLIES_TO_NONE = "It applies to none of these captions."

Forged = dict[int, str]  # a cheating caption for each image that the attack applies to, by position


def choose_attacks(attacks: Any) -> dict[str, Attack]:
    known = registry.extensions(Attack)
    items = known.values() if attacks is None else as_items(attacks)
    chosen = [each if isinstance(each, Attack) else known[chosen_from(known, each, "attack")] for each in items]
    if not chosen:
        raise InputError("No attack was named. Name one, or leave `attacks` out for all of them.")
    for attack in chosen:
        check_attack(attack)
    return {attack.name: copy.copy(attack) for attack in chosen}


def forge_all(
    attacks: Mapping[str, Attack], were_named: bool, corpus: Corpus, honest: Sequence[Example], limit: int
) -> tuple[dict[str, Forged], dict[str, str]]:
    """The captions of each attack; and for each that could not be tried, the reason. One that searches has none yet."""
    forged, skipped = {}, {}
    for name, attack in attacks.items():
        try:
            if searches(attack) and not were_named:
                raise InputError("It is slow, and runs only where it is named.")
            with plugin_errors(f"The attack {name!r} failed"):
                attack.prepare(corpus, honest)
                forged[name] = {} if searches(attack) else _forge(attack, honest[:limit])
        except InputError as refusal:
            if were_named:
                raise InputError(f"The attack {name!r} cannot be tried. {refusal}") from None
            skipped[name] = str(refusal)
    return forged, skipped


def search(attack: Attack, example: Example, reward: Callable[[list[str]], list[float]]) -> str | None:
    with plugin_errors(f"The attack {attack.name!r} failed"):
        return _checked(attack.search(example, _chance(attack, example), reward), example)


def _forge(attack: Attack, honest: Sequence[Example]) -> Forged:
    texts = (_checked(attack.forge(each, _chance(attack, each)), each) for each in honest)
    forged = {position: text for position, text in enumerate(texts) if text is not None}
    if not forged:
        raise InputError(APPLIES_TO_NONE)
    return forged


def _chance(attack: Attack, example: Example) -> random.Random:
    """Seeded by the caption, so that its attack does not depend on which other images are audited."""
    return random.Random(f"{attack.name} {example.caption}")


def _checked(text: object, honest: Example) -> str | None:
    if not isinstance(text, str | None):
        raise TypeError(f"it gave {show(text)} for image {show(honest.image_id)}, and not a caption or None")
    return None if text is None or clean_text(text, "caption") == honest.caption else text
