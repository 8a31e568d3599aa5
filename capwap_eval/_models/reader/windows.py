"""From text pairs to the model's inputs, and from its logits back to a span of the caption."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from capwap_eval._models.reader.protocol import Answer

MAX_ANSWER_TOKENS = 10
OVERLAP_TOKENS = 128
MAX_WINDOW = 512  # readers are trained on windows no longer than this, even where the architecture allows more


@dataclass(frozen=True)
class Tokenization:
    """How a model's inputs are made."""

    tokenizer_json: str
    window: int
    uses_type_ids: bool

    def fitted(self, positions: int, token_types: int) -> "Tokenization":
        """To a model with so many of each. Some tokenizers give token types to a model that takes none."""
        window = min(MAX_WINDOW, self.window, positions)
        return Tokenization(self.tokenizer_json, window, self.uses_type_ids and token_types > 1)

    def windower(self) -> "Windower":
        return Windower(self.tokenizer_json, self.window)


@dataclass(slots=True)
class Window:
    """One input of the model: the question and as much of the caption as fits."""

    pair: int  # the position of its pair
    ids: list[int]
    type_ids: list[int]
    caption: range  # the positions of the caption's tokens
    spans: list[tuple[int, int]]  # for each of those tokens, the characters of the whole word that it is part of


class Windower:
    def __init__(self, tokenizer_json: str, size: int) -> None:
        from tokenizers import Tokenizer

        self.size = size
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "</s>" in a caption is text
        # A token that was added to the vocabulary is a word of its own, even in the middle of another.
        added = self._tokenizer.get_added_tokens_decoder().values()
        self.keeps_words_whole = all(token.special for token in added)

    def windows(self, pairs: Sequence[tuple[str, str]]) -> list[Window]:
        # One at a time, because the tokenizer's thread pool makes it warn in every forked data loader.
        return [window for index, pair in enumerate(pairs) for window in self._split(index, *pair)]

    def _split(self, index: int, question: str, caption: str) -> Iterator[Window]:
        encoding = self._tokenizer.encode(question, caption)
        ids, type_ids, parts = encoding.ids, encoding.type_ids, encoding.sequence_ids
        inside = [position for position, part in enumerate(parts) if part == 1]
        if not inside:
            return
        spans = _word_spans(encoding, inside, caption)
        before, after = list(range(inside[0])), list(range(inside[-1] + 1, len(ids)))
        if len(ids) > self.size:  # a question is cut where it takes half of the window
            excess = set([position for position in before if parts[position] == 0][self.size // 2 :])
            before = [position for position in before if position not in excess]
        room = self.size - len(before) - len(after)
        step = room - min(OVERLAP_TOKENS, room // 2)
        for start in range(0, max(len(inside) - room, 0) + step, step):
            held = inside[start : start + room]
            positions = before + held + after
            yield Window(
                index,
                [ids[position] for position in positions],
                [type_ids[position] for position in positions],
                range(len(before), len(before) + len(held)),
                spans[start : start + room],
            )


def _word_spans(encoding: Any, positions: Sequence[int], caption: str) -> list[tuple[int, int]]:
    """A word is a run of tokens that the tokenizer calls one word, with no space between them."""
    offsets, words = encoding.offsets, encoding.word_ids
    runs: list[list[int]] = []
    for position in positions:
        start, end = offsets[position]
        joined = runs and words[position] == words[position - 1] and " " not in caption[runs[-1][1] - 1 : start + 1]
        if joined:
            runs[-1][1] = max(end, runs[-1][1])
        runs.append(runs[-1] if joined else [start, end])
    return [(start, end) for start, end in runs]


def best_answer(window: Window, logits: npt.NDArray[np.float32], caption: str) -> Answer:
    """`logits` has a (start, end) row for the first token, and then one for each of the caption's."""
    starts, ends = logits[1:, 0].astype(np.float64), logits[1:, 1].astype(np.float64)
    padded = np.concatenate([ends, np.full(MAX_ANSWER_TOKENS - 1, -np.inf)])
    scores = starts[:, None] + padded[np.arange(len(starts))[:, None] + np.arange(MAX_ANSWER_TOKENS)]
    first, extra = divmod(int(scores.argmax()), MAX_ANSWER_TOKENS)
    last = min(first + extra, len(starts) - 1)  # NaN logits can put the maximum in the padding
    text = caption[window.spans[first][0] : window.spans[last][1]].strip()
    return Answer(text, float(scores[first, extra]) - float(logits[0, 0]) - float(logits[0, 1]))
