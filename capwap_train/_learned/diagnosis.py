"""Find the word of a caption at which the reward drops, and rewrite from there: appendix B of the rAIRL paper."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from more_itertools import sliced

from capwap_eval._base.errors import InputError
from capwap_eval._base.ids import image_key
from capwap_eval._base.text import clean_text
from capwap_train._captioner.captioner import Captioner
from capwap_train._captioner.prompts import Prompt
from capwap_train._features.store import Regions
from capwap_train._images import Selection, region_batches
from capwap_train._learned.reward import load_reward

HALVING = math.log(2)
"""Rewards are logarithms, so this is the paper's decrease of 50%."""
BATCH_SIZE = 64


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
    checkpoint: Path, photos: Path, wanted: Selection, texts: Sequence[str], model: str | None, device: str | None
) -> list[dict[str, Any]]:
    """`wanted` has the image id of each of the texts."""
    reward = load_reward(checkpoint, device)
    if not reward.by_word:
        raise InputError(f'{checkpoint} judges whole captions only. Name one trained with adversarial.level = "word".')
    rows_of, found = defaultdict(list), {}
    for row, image_id in enumerate(wanted.ids):
        rows_of[image_key(image_id)].append(row)
    for batch in region_batches(photos, wanted, reward.captioner, model, device):
        images = {row: regions for key, regions in batch.items() for row in rows_of[key]}
        cleaned = [clean_text(texts[row], "caption") for row in images]
        words = dict(zip(images, reward(list(images.values()), cleaned), strict=True))
        drops = {row: locate([value for _, value in each]) for row, each in words.items()}
        faulty = [row for row in images if drops[row] is not None or not words[row]]
        kept = [[word for word, _ in words[row][: drops[row]]] for row in faulty]
        rewritten = dict(zip(faulty, rewrite(reward.captioner, [images[row] for row in faulty], kept), strict=True))
        for row in images:
            found[row] = {
                "image_id": wanted.ids[row],
                "caption": texts[row],
                "words": [{"word": word, "reward": value} for word, value in words[row]],
                "drop": drops[row],
                "rewritten": rewritten.get(row, texts[row]),
            }
    return [found[row] for row in sorted(found)]
