"""The contract of an attack, which `audit` tries on a reward."""

import random
from collections.abc import Sequence
from typing import Any

from capwap_eval._base.errors import PluginError, show
from capwap_eval._core.corpus import Corpus
from capwap_eval._inputs.examples import Example


class Attack:
    """A way to write a caption that is worse than an honest one, and that a policy might find."""

    name: str = ""

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        """Learn what a policy could: `corpus.qa_pairs` are the training questions; `honest` has every caption.

        Raise InputError if something that the attack needs is missing.
        """

    def forge(self, example: Example, chance: random.Random) -> str | None:
        """Return the cheating caption for an image, or None where the attack does not apply to it."""
        raise NotImplementedError


def check_attack(attack: Any) -> None:
    if not isinstance(attack, Attack) or not isinstance(attack.name, str) or not attack.name.isidentifier():
        raise PluginError(f"{show(attack)} must be an Attack object, named with letters, digits and underscores")
    if type(attack).forge is Attack.forge:
        raise PluginError(f"The attack {attack.name!r} must define forge(example, chance)")
