"""The contract of an attack, which `audit` tries on a reward."""

import random
from collections.abc import Sequence
from typing import Any

from capwap_eval._base.errors import PluginError, show
from capwap_eval._core.corpus import Corpus
from capwap_eval._inputs.examples import Example


class Attack:
    """The base class of an attack: a way to cheat that a policy might find, which `audit` tries on rewards.

    Example:
        >>> class Praise(Attack):
        ...     name = "praise"
        ...     def forge(self, example, chance):
        ...         return f"{example.caption} It is {chance.choice(['lovely', 'superb'])}."
        >>> audit("length", captions={1: "A dog sleeps."}, attacks=Praise())["length"]["praise"]["attack_wins"]
        1.0
    """

    name: str = ""

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        """Learn what a policy could, from the training questions of the `corpus` and every `honest` caption.

        Raise `InputError` if something that the attack needs is missing.
        """

    def forge(self, example: Example, chance: random.Random) -> str | None:
        """Return a caption that cheats in place of the honest `example`, or None where the attack does not apply.

        `chance` is a random generator that is seeded by the honest caption.
        """
        raise NotImplementedError


def check_attack(attack: Any) -> None:
    if not isinstance(attack, Attack) or not isinstance(attack.name, str) or not attack.name.isidentifier():
        raise PluginError(f"{show(attack)} must be an Attack object, named with letters, digits and underscores")
    if type(attack).forge is Attack.forge:
        raise PluginError(f"The attack {attack.name!r} must define forge(example, chance)")
