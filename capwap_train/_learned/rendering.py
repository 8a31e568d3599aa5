"""Diagnosed captions, for a terminal and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.ids import image_key
from capwap_eval._base.images import ImageSource
from capwap_eval._base.pages.rendering import embedded, render
from capwap_eval._base.tables import Table, as_text
from capwap_train._features.photos import list_photos
from capwap_train._features.store import is_store

Diagnosis = Mapping[str, Any]
MOST_PRINTED, MOST_ON_A_PAGE = 20, 500
BAR, FULL_BAR = 16, 8.0
"""A reward this far from 0 fills a bar of that many characters."""


def diagnoses_as_text(diagnoses: Sequence[Diagnosis]) -> str:
    tables = list(map(_table, diagnoses[:MOST_PRINTED]))
    if len(diagnoses) > MOST_PRINTED:
        return f"{as_text(tables)}\n\nThese are the first {MOST_PRINTED} of {len(diagnoses):,}. --format json has all."
    return as_text(tables)


def diagnoses_as_page(diagnoses: Sequence[Diagnosis], photos: Path) -> str:
    shown = [{**each, "key": image_key(each["image_id"])} for each in diagnoses[:MOST_ON_A_PAGE]]
    files = {} if is_store(photos) else list_photos(photos)
    sources = {each["key"]: ImageSource(each["key"], files[each["key"]]) for each in shown if each["key"] in files}
    context = {"diagnoses": shown, "total": len(diagnoses), "pictures": embedded(sources, 240), "share": _share}
    return render("diagnosis", "Word rewards", None, folder=Path(__file__).parent, **context)


def _table(diagnosis: Diagnosis) -> Table:
    rows = [
        [
            each["word"],
            f"{each['reward']:+.2f}",
            "-+"[each["reward"] > 0] * round(BAR * _share(each["reward"])) + "  < drops" * (place == diagnosis["drop"]),
        ]
        for place, each in enumerate(diagnosis["words"])
    ]
    has_no_drop = diagnosis["drop"] is None and diagnosis["words"]
    note = "No word's reward drops." if has_no_drop else f"Rewritten: {diagnosis['rewritten']}"
    return Table(f"Image {diagnosis['image_id']}", ["Word", "Reward", ""], rows, ["Reward"], notes=[note])


def _share(reward: float) -> float:
    return min(abs(reward) / FULL_BAR, 1)
