"""Control rows: each image gets another image's caption, which shows what guessing earns."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.systems import by_image

HUMAN = "references"


def control_name(source: str) -> str:
    return f"control: {source}, shuffled"


def make_controls(
    systems: Mapping[str, Captions], chosen: Sequence[str] | None, references: ByImage | None
) -> dict[str, Captions]:
    """By default one, from the references, which stays as it is when systems are added; or from the first system."""
    first = next(iter(systems))
    texts = {name: _texts(systems[name]) for name in ([first] if chosen is None else chosen)}
    if chosen is None and references:
        human = {key: references.values[key][:1] for key in texts[first] if key in references.values}
        if len(human) > 1:
            return {control_name(HUMAN): _shuffled(control_name(HUMAN), systems[first], human)}
    return {
        control_name(name): _shuffled(control_name(name), systems[name], found)
        for name, found in texts.items()
        if len(found) > 1
    }


def _texts(captions: Captions) -> dict[str, Sequence[str]]:
    return {key: [item.text for item in items] for key, items in by_image(captions).items()}


def _shuffled(label: str, captions: Captions, texts: Mapping[str, Sequence[str]]) -> Captions:
    """Images stand in a ring, ordered by a hash of their ids, and each takes the texts of the one before it."""
    images = by_image(captions)
    ring = sorted(images, key=lambda key: hashlib.sha256(key.encode()).digest())
    donor, donors = next(key for key in reversed(ring) if key in texts), {}
    for key in ring:
        donors[key], donor = donor, key if key in texts else donor
    items = [replace(own[0], written=text, text=text) for key, own in images.items() for text in texts[donors[key]]]
    return Captions(label, items, captions.length)
