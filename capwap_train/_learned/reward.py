"""A checkpoint's learned reward, for the words of any text."""

import functools
import hashlib
import math
import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from more_itertools import sliced
from PIL.Image import Image

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._models.forks import keep_torch_usable, loading, running_batch
from capwap_eval._models.hardware import choose_device
from capwap_train._captioner.captioner import Captioner, Prompt
from capwap_train._captioner.checkpoint import MANIFEST, find_checkpoint, load_checkpoint, weights_digest
from capwap_train._captioner.discriminator import Discriminator
from capwap_train._captioner.matcher import Matcher
from capwap_train._captioner.vocabulary import END, split_words
from capwap_train._features.encoders import Encoder
from capwap_train._features.store import Features, Regions
from capwap_train._images import encoder_for, stored_features
from capwap_train._recipe.schema import MAX_CAPTION_TOKENS

WORD_FLOOR = -20.0  # a rare word is spelt letter by letter, and would otherwise outweigh the rest of its caption
BATCH_TOKENS = 2048
CACHED_PHOTOGRAPHS = 2048

WordRewards = list[tuple[str, float]]


class LearnedReward:
    def __init__(self, captioner: Captioner, discriminator: Discriminator | Matcher, device: str | None) -> None:
        self.captioner, self.discriminator, self.device = captioner, discriminator, choose_device(device)
        keep_torch_usable()
        self.by_word = discriminator.settings.level != "sentence"
        self.digest = weights_digest(discriminator)
        for module in (captioner.network, discriminator):
            module.to(self.device).eval()
        self._encoder: Encoder | None = None
        self._encoded: OrderedDict[bytes, Regions] = OrderedDict()

    def __call__(self, images: Sequence[Regions], captions: Sequence[str]) -> list[WordRewards]:
        """Each caption's words with their rewards; the last word's includes that of stopping there.

        A discriminator of sentences gives a single entry, for the whole caption.
        """
        words = [split_words(caption) for caption in captions]
        pieces = [self.captioner.vocabulary.encode_words(each) for each in words]
        tokens = [[*(token for word in each for token in word), END] for each in pieces]
        rewards = self._of_tokens(images, tokens)
        if not self.by_word:
            return [[(text, sum(each) / len(each))] for text, each in zip(captions, rewards, strict=True)]
        return [list(self._of_words(*each)) for each in zip(words, pieces, rewards, strict=True)]

    def features(self, folder: Path) -> Features:
        return stored_features(folder, self.captioner)

    @staticmethod
    def stored(features: Features, image_id: ImageId) -> Regions:
        if (key := image_key(image_id)) not in features:
            raise InputError(
                f"{features.folder} has no features for image {show(image_id)}. "
                "Add them with `capwap-train features`, and give each caption its image's id."
            )
        return features[key]

    def encoded(self, photograph: Image, model: str | None) -> Regions:
        """One at a time, so that a reward cannot depend on its batch even by rounding."""
        self._encoder = self._encoder or encoder_for(self.captioner, model, self.device, "the option model")
        key = hashlib.sha256(repr(photograph.size).encode() + photograph.tobytes()).digest()
        regions = self._encoded.pop(key, None) or self._encoder.encode([self._encoder.resized(photograph)])[0]
        self._encoded[key] = regions
        if len(self._encoded) > CACHED_PHOTOGRAPHS:
            self._encoded.popitem(last=False)
        return regions

    def _of_words(self, words: list[str], pieces: list[list[int]], rewards: list[float]) -> Iterator[tuple[str, float]]:
        start, guess = 0, -math.log(len(self.captioner.vocabulary))
        for number, (word, own) in enumerate(zip(words, pieces, strict=True), start=1):
            end = start + len(own) + (number == len(words))
            yield word, max(math.fsum(rewards[start:end]) + (0 if own else guess), WORD_FLOOR)
            start = end

    @running_batch()
    @torch.inference_mode()
    def _of_tokens(self, images: Sequence[Regions], tokens: Sequence[list[int]]) -> list[list[float]]:
        """A caption that is longer than any network's limit is read in windows. A matcher has no limit."""
        size = max(map(len, tokens), default=1) if isinstance(self.discriminator, Matcher) else MAX_CAPTION_TOKENS + 1
        found = [[0.0] * (len(each) if self.by_word else math.ceil(len(each) / size)) for each in tokens]
        windows = [(row, at, window) for row, each in enumerate(tokens) for at, window in enumerate(sliced(each, size))]
        windows.sort(key=lambda window: len(window[2]))
        while windows:
            batch = [windows.pop() for _ in range(min(BATCH_TOKENS // len(windows[-1][2]) or 1, len(windows)))]
            targets = self.captioner.targets([Prompt(images[row]) for row, _, _ in batch], [each[2:] for each in batch])
            # A trainer may call its reward under autocast, which would change the numbers.
            with torch.autocast(self.captioner.device.type, enabled=False):
                rewards = self.discriminator.rewards(targets).tolist()
            for (row, at, window), values in zip(batch, rewards, strict=True):
                first, count = (at * size, len(window)) if self.by_word else (at, 1)
                found[row][first : first + count] = values[:count]
        return found


def load_reward(place: Path, device: str | None) -> LearnedReward:
    """It stays loaded until the checkpoint changes."""
    if not os.path.exists(place):  # noqa: PTH110 (Path's raises on a name that is too long)
        raise InputError(f"There is no checkpoint {place}. Name the folder of a stage, such as runs/a/adversarial.")
    folder = find_checkpoint(place)
    stamp = (folder / MANIFEST).stat()
    with loading:
        return _loaded(folder, choose_device(device), (folder.resolve(), stamp.st_ino, stamp.st_mtime_ns))


@functools.lru_cache(maxsize=4)
def _loaded(folder: Path, device: str | None, stamp: object) -> LearnedReward:
    checkpoint = load_checkpoint(folder)
    if checkpoint.discriminator is None:
        raise InputError(f"{folder} has learned no reward. Name a checkpoint of the stage matching or adversarial.")
    return LearnedReward(checkpoint.captioner, checkpoint.discriminator, device)
