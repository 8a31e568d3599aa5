"""A toy world for the training demo and the tests: drawn shapes, whose captions seldom give the colour asked for."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

SHAPES = ("circle", "square", "triangle")
COLOURS = ("red", "green", "blue", "yellow")
SIZE = 112


@dataclass(frozen=True)
class Drawing:
    image_id: int
    shape: str
    colour: str

    def captions(self) -> list[str]:
        plain = [f"A {self.shape} on a grey wall."] * 3 + [f"There is a {self.shape} on a wall."]
        return [*plain, f"A {self.colour} {self.shape} on a wall."]

    def picture(self) -> Image.Image:
        rng = random.Random(self.image_id)
        image = Image.new("RGB", (SIZE, SIZE), "lightgrey")
        circle = rng.randint(45, 67), rng.randint(45, 67), rng.randint(30, 44)
        sides = {"circle": 60, "square": 4, "triangle": 3}[self.shape]
        ImageDraw.Draw(image).regular_polygon(circle, sides, fill=self.colour)
        return image


def write_annotations(folder: Path, counts: dict[str, int]) -> list[Drawing]:
    """captions_SPLIT.json and colours_SPLIT.jsonl, with `counts` images in each split."""
    folder.mkdir(parents=True, exist_ok=True)
    drawings: list[Drawing] = []
    for split, count in counts.items():
        ids = range(len(drawings) + 1, len(drawings) + count + 1)
        added = [Drawing(each, SHAPES[each % len(SHAPES)], COLOURS[each % len(COLOURS)]) for each in ids]
        (folder / f"captions_{split}.json").write_text(json.dumps({each.image_id: each.captions() for each in added}))
        questions = (
            {"image_id": each.image_id, "question": f"What colour is the {each.shape}?", "answers": [each.colour]}
            for each in added
        )
        (folder / f"colours_{split}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in questions))
        drawings += added
    return drawings


def write_pictures(folder: Path, drawings: list[Drawing]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for each in drawings:
        each.picture().save(folder / f"{each.image_id}.png")
