"""Find the word of a caption at which the reward drops, rewrite from there, and show it: appendix B of rAIRL."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from more_itertools import map_reduce, sliced

from capwap_eval._base.errors import InputError
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._base.images import ImageSource
from capwap_eval._base.pages.rendering import embedded, render
from capwap_eval._base.tables import Table, as_text
from capwap_eval._base.text import clean_text
from capwap_train._captioner.captioner import Captioner, Prompt
from capwap_train._features.encoders import list_photos
from capwap_train._features.store import Regions, is_store
from capwap_train._images import region_batches
from capwap_train._learned.reward import load_reward

HALVING = math.log(2)  # rewards are logarithms, so this is the paper's decrease of 50%
BATCH_SIZE = 64
MOST_PRINTED, MOST_ON_A_PAGE = 20, 500
BAR, FULL_BAR = 16, 8.0  # a reward this far from 0 fills a bar of that many characters

Diagnosis = Mapping[str, Any]


def locate(rewards: Sequence[float]) -> int | None:
    """The worst of the words whose reward is less than half of the previous word's.

    A previous reward above 0 counts as 0, since a plain word after a telling one is no fault.
    """
    drops = [place for place, before in enumerate([0, *rewards][:-1]) if rewards[place] < min(before, 0) - HALVING]
    return min(drops, key=rewards.__getitem__, default=None)


def rewrite(captioner: Captioner, images: Sequence[Regions], kept: Sequence[Sequence[str]]) -> list[str]:
    """The words that are kept, as they were written, and the captioner's best ending for them."""
    starts = [[token for word in captioner.vocabulary.encode_words(each) for token in word] for each in kept]
    batches = zip(sliced([Prompt(each) for each in images], BATCH_SIZE), sliced(starts, BATCH_SIZE), strict=True)
    endings = [ending for batch in batches for ending in captioner.complete(*batch)]
    return [" ".join([*words, ending]).strip() for words, ending in zip(kept, endings, strict=True)]


def diagnose_captions(
    checkpoint: Path, photos: Path, pairs: list[tuple[ImageId, str]], label: str, model: str | None, device: str | None
) -> list[dict[str, Any]]:
    """Each pair is an image id and a caption, from the input called `label`."""
    ids, texts = zip(*pairs, strict=True)
    reward = load_reward(checkpoint, device)
    if not reward.by_word:
        raise InputError(f'{checkpoint} judges whole captions only. Name one trained with adversarial.level = "word".')
    if reward.discriminator.settings.level == "match":  # it would find no drop in nearly any caption
        raise InputError(f'{checkpoint} cannot find a wrong word. Name a reward that "rairl-mismatched" has learned.')
    rows_of = map_reduce(range(len(ids)), lambda row: image_key(ids[row]))
    found = {}
    for batch in region_batches(photos, ids, label, reward.captioner, model, device):
        images = {row: regions for key, regions in batch.items() for row in rows_of[key]}
        cleaned = [clean_text(texts[row], "caption") for row in images]
        words = dict(zip(images, reward(list(images.values()), cleaned), strict=True))
        drops = {row: locate([value for _, value in each]) for row, each in words.items()}
        faulty = [row for row in images if drops[row] is not None or not words[row]]
        kept = [[word for word, _ in words[row][: drops[row]]] for row in faulty]
        rewritten = dict(zip(faulty, rewrite(reward.captioner, [images[row] for row in faulty], kept), strict=True))
        for row in images:
            found[row] = {
                "image_id": ids[row],
                "caption": texts[row],
                "words": [{"word": word, "reward": value} for word, value in words[row]],
                "drop": drops[row],
                "rewritten": rewritten.get(row, texts[row]),
            }
    return [found[row] for row in sorted(found)]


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
