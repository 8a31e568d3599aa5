"""A reader that answers with a span of the caption."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt
from more_itertools import constrained_batches

from capwap_eval._base.progress import progress
from capwap_eval._models.reader.cached import NO_ANSWER
from capwap_eval._models.reader.protocol import Answer
from capwap_eval._models.reader.windows import Window, Windower, best_answer

# Pairs are tokenised and sorted a chunk at a time, which keeps memory flat however many there are.
CHUNK_CHARACTERS = 400_000

Logits = npt.NDArray[np.float32]


class Engine(Protocol):
    description: str

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        """Each window, in any order, with the (start, end) logits of its first token and of its caption's tokens."""
        ...


class ExtractiveReader:
    def __init__(self, windower: Windower, engine: Engine, signature: Mapping[str, str]) -> None:
        self.windower = windower
        self.engine = engine
        self.description = engine.description
        self.signature = signature
        self.extractive = windower.keeps_words_whole

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Answer]:
        chunks = constrained_batches(pairs, CHUNK_CHARACTERS, get_len=lambda pair: sum(map(len, pair)), strict=False)
        with progress(len(pairs), "Reading", "pair") as bar:
            return [answer for chunk in chunks for answer in self._read_chunk(chunk, bar)]

    def _read_chunk(self, pairs: Sequence[tuple[str, str]], bar: Any) -> list[Answer]:
        found: list[list[Answer]] = [[] for _ in pairs]
        for window, logits in self.engine.run(self.windower.windows(pairs)):
            bar.update(0 if found[window.pair] else 1)
            found[window.pair].append(best_answer(window, logits, pairs[window.pair][1]))
        return [max(answers, key=lambda answer: (answer.log_odds, answer.text), default=NO_ANSWER) for answers in found]
