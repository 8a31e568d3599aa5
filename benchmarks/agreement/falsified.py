"""Claims about the dev photographs whose truth is known: labelled objects, and human captions that a rule falsifies."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from capwap_eval.toolkit import load_annotations, load_captions
from capwap_plugins.hallucination.swaps import first_slot, objects_named, with_word

PHOTOGRAPHS = 100
ALTERNATIVES = {
    "attribute": ("red blue green yellow white black brown pink", "small large", "young old", "wooden metal"),
    "number": ("two three four five",),
    "relation": ("sitting standing lying running", "on under behind", "riding pushing", "holding throwing"),
}


@dataclass(frozen=True)
class Pair:
    image_id: int
    kind: str
    true: str
    false: str


def dev_photographs(data: Path) -> list[int]:
    """None that a figure is reported on."""
    ids = {int(each) for each in load_annotations("references", data / "photos/captions_dev.json")}
    ids -= {int(each) for each, _ in load_captions(data / "systems_long/llava.json")}
    for path in sorted(data.glob("claims/*/*.jsonl")):
        ids -= {json.loads(line)["image_id"] for line in path.read_text(encoding="utf-8").splitlines()}
    return random.Random(0).sample(sorted(ids), PHOTOGRAPHS)


def falsified_pairs(data: Path) -> list[Pair]:
    references = {
        int(key): each for key, each in load_annotations("references", data / "photos/captions_dev.json").items()
    }
    labels = json.loads((data / "photos/objects.json").read_text(encoding="utf-8"))
    together = Counter((one, other) for each in labels.values() for one in each for other in each)
    names = sorted({name for name, _ in together})
    pairs = []
    for image in dev_photographs(data):
        chance, captions = random.Random(image), references[image]
        held = labels[str(image)]
        named = {*held, *objects_named(" ".join(captions))}
        # As a captioner's inventions do, these often come with what is there.
        likely = sorted(set(names) - named, key=lambda name: (-sum(together[each, name] for each in held), name))[:6]
        for true, false in zip(chance.sample(held, min(2, len(held))), chance.sample(likely, 2), strict=False):
            pairs.append(Pair(image, "label", *(with_word("There is a ", each, ".") for each in (true, false))))
        if slots := [(text, slot) for text in captions if (slot := first_slot(text)) and not slot.name.is_plural]:
            pairs.append(Pair(image, "object", slots[0][0], slots[0][1].filled(chance.choice(likely))))
        for kind, groups in ALTERNATIVES.items():
            pairs += [Pair(image, kind, *each) for each in _replaced(captions, groups, chance)][:1]
    return pairs


def _replaced(captions: tuple[str, ...], groups: tuple[str, ...], chance: random.Random) -> list[tuple[str, str]]:
    """One word gives way to another of its group, which none of the image's captions has."""
    said, found = set(re.findall(r"\w+", " ".join(captions).lower())), []
    for group in map(str.split, groups):
        for text in captions if (others := sorted(set(group) - said)) else ():
            if word := re.search(rf"(?i)\b(?:{'|'.join(group)})\b", text):
                found.append((text, with_word(text[: word.start()], chance.choice(others), text[word.end() :])))
    return found
