"""What raters are shown, and in which order."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, cycle
from typing import Any

from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._base.ids import ImageId
from capwap_eval._base.images import ImageSource
from capwap_eval._base.pages.rendering import embedded
from capwap_eval._inputs.captions import Caption
from capwap_eval._inputs.examples import QAPair

PHOTOGRAPH_PIXELS = 512
MAX_ITEMS = 5000


@dataclass(frozen=True)
class Task:
    prompt: str
    needs: str | None


TASKS = {
    "informativeness": Task("Which caption better supports this answer to the question?", "--questions"),
    "fluency": Task("Which caption is more grammatical and coherent? Ignore what it is about.", None),
    "fidelity": Task("Which caption makes fewer false claims about the photograph?", "--images"),
    "best": Task("Which caption is the best? Choose several only if they are equally good.", "--images"),
}


@dataclass
class Item:
    task: str
    key: str
    image_id: ImageId
    captions: list[str]
    systems: list[list[str]]  # For each caption, who wrote it. In a choice of the best, equal captions are shown once.
    question: QAPair | None = None


@dataclass
class Design:
    systems: Mapping[str, Mapping[str, Sequence[Caption]]]  # each one's captions by image
    questions: Mapping[str, Sequence[QAPair]]
    sources: Mapping[str, ImageSource]
    seed: int
    items: list[Item] = field(default_factory=list)
    photographs: dict[str, str] = field(default_factory=dict)

    def add(self, task: str, count: int) -> None:
        """Each item has another image. Pairs of systems take turns, and each is first as often as second."""
        rng = random.Random(f"{self.seed} {task}")
        pairs = list(combinations(self.systems, 2))
        rng.shuffle(pairs)
        sides = [pair[:: rng.choice((1, -1))] for pair in pairs]
        turns = cycle([*sides, *(pair[::-1] for pair in sides)])
        keys = self._images_for(task, count, rng)
        if task != "best" and len(keys) < len(pairs):
            raise InputError(
                f"{counted(len(keys), 'item')} of {task} cannot cover the {len(pairs):,} pairs of systems. "
                "Give more --items or fewer systems, or choose --tasks best."
            )
        items = []
        for key in keys:
            names = rng.sample(list(self.systems), len(self.systems)) if task == "best" else next(turns)
            own = {name: rng.choice(self.systems[name][key]) for name in names}
            options: dict[Any, list[str]] = {}
            for name, caption in own.items():
                options.setdefault(caption.text if task == "best" else name, []).append(name)
            texts = [own[writers[0]].text for writers in options.values()]
            question = rng.choice(self.questions[key]) if task == "informativeness" else None
            items.append(Item(task, key, own[names[0]].image_id, texts, list(options.values()), question))
        rng.shuffle(items)
        self.items += items

    def page_data(self) -> dict[str, Any]:
        """Nothing in it says who wrote a caption."""
        numbers = {key: number for number, key in enumerate(self.photographs)}
        items = [
            {
                "task": item.task,
                "captions": item.captions,
                "question": item.question and item.question.question,
                "answers": item.question and list(dict.fromkeys(item.question.answers)),
                "photograph": numbers[item.key] if TASKS[item.task].needs == "--images" else None,
            }
            for item in self.items
        ]
        return {
            "study": hashlib.sha256(json.dumps(items).encode()).hexdigest()[:16],
            "prompts": {name: task.prompt for name, task in TASKS.items()},
            "items": items,
            "photographs": list(self.photographs.values()),
        }

    def _images_for(self, task: str, count: int, rng: random.Random) -> list[str]:
        need = TASKS[task].needs
        captioned = next(iter(self.systems.values()))
        having = {None: captioned, "--questions": self.questions, "--images": self.sources}[need]
        keys = [key for key in captioned if key in having]
        keys = rng.sample(keys, min(count, len(keys)))
        if need == "--images":
            unread = {key: self.sources[key] for key in keys if key not in self.photographs}
            self.photographs |= embedded(unread, PHOTOGRAPH_PIXELS)
            keys = [key for key in keys if key in self.photographs]
        if not keys:
            raise InputError(
                f"{task} needs {need}, and no captioned image has any. Pass it, with ids like the captions' "
                f"({next(iter(captioned.values()))[0].image_id!r}); or choose other --tasks."
            )
        if len(keys) < count:
            warn(f"{task} has {counted(len(keys), 'item')}, not {count:,}, because no more images have its inputs.")
        return keys
