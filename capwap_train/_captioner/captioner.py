"""A network with all that it needs to turn regions into text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from more_itertools import sliced
from torch import Tensor

from capwap_eval._base.errors import InputError
from capwap_train._captioner.decoding import Continuation, beam_search, sample
from capwap_train._captioner.network import MAX_PROMPT_TOKENS, Network, Prompts
from capwap_train._captioner.recurrent import Att2in, UpDown
from capwap_train._captioner.transformer import Transformer
from capwap_train._captioner.vocabulary import ANSWER, END, PAD, QUESTION, Vocabulary
from capwap_train._features.store import Regions, describe_source, same_source, without_name
from capwap_train._recipe.schema import MAX_CAPTION_TOKENS, Decoding, Model

BATCH_BEAMS = 384
ARCHITECTURES: dict[str, type[Network]] = {"transformer": Transformer, "up-down": UpDown, "att2in": Att2in}


@dataclass(frozen=True)
class Prompt:
    """An image; or, for the QA-conditional captioner, an answer with its question or its image or both."""

    regions: Regions | None
    question: Sequence[int] = ()
    answer: Sequence[int] = ()


@dataclass(frozen=True)
class Targets:
    """Captions to score, each with the position of its prompt."""

    prompts: Prompts
    tokens: Tensor
    owners: Tensor

    def unpack(self, by_token: Tensor) -> Tensor:
        """One value for each real token, put in the shape of `tokens` with 0 for padding."""
        present = self.tokens != PAD
        return by_token.new_zeros(present.shape).masked_scatter(present, by_token)

    def sum_by_caption(self, by_token: Tensor) -> Tensor:
        return self.unpack(by_token).sum(1)

    def gather(self, by_piece: Tensor) -> Tensor:
        """From a value for every piece of the vocabulary at each token, the value of the token itself."""
        return by_piece.gather(1, self.flat[:, None])[:, 0]

    def sum_over_prompts(self, by_caption: Tensor) -> Tensor:
        """Average over each prompt's captions, then sum over the prompts."""
        return (by_caption / self.owners.bincount()[self.owners]).sum()

    @property
    def flat(self) -> Tensor:
        """The tokens in the order of the network's logits."""
        return self.tokens[self.tokens != PAD]


@dataclass
class Captioner:
    size: Model
    decoding: Decoding
    vocabulary: Vocabulary
    feature_width: int
    feature_source: Mapping[str, Any]
    conditional: bool = False  # whether it writes a caption for a given question and answer

    def __post_init__(self) -> None:
        self.network = ARCHITECTURES[self.size.architecture](self.size, len(self.vocabulary), self.feature_width)

    @property
    def device(self) -> torch.device:
        return self.network.output_bias.device

    def check_features(self, width: int, source: Mapping[str, Any], label: object) -> None:
        if width != self.feature_width or not same_source(without_name(source), without_name(self.feature_source)):
            raise InputError(
                f"The captioner was trained on features from {describe_source(self.feature_source, self.feature_width)}"
                f", but {label} gives those from {describe_source(source, width)}. Use features of the same kind."
            )

    def stack(self, prompts: Sequence[Prompt]) -> Prompts:
        most = self.size.regions
        counts = np.array([0 if each.regions is None else min(len(each.regions.boxes), most) for each in prompts])
        vectors = np.zeros((len(prompts), counts.max(), self.feature_width), np.float16)
        boxes = np.zeros((len(prompts), counts.max(), 4), np.float32)
        for row, (prompt, count) in enumerate(zip(prompts, counts, strict=True)):
            if prompt.regions is not None:
                vectors[row, :count], boxes[row, :count] = prompt.regions.vectors[:count], prompt.regions.boxes[:count]
        is_region = np.arange(counts.max()) < counts[:, None]
        questions = [[QUESTION, *each.question][:MAX_PROMPT_TOKENS] if each.answer else [] for each in prompts]
        answers = [[ANSWER, *each.answer][:MAX_PROMPT_TOKENS] if each.answer else [] for each in prompts]
        image = [torch.from_numpy(array).to(self.device) for array in (vectors, boxes, is_region)]
        return Prompts(*image, *map(self._padded, (questions, answers)))

    def tokens_of(self, caption: str) -> list[int]:
        """A caption that is too long is cut with no END, so that the model does not learn to stop in mid-phrase."""
        return [*self.vocabulary.encode(caption), END][: self.decoding.max_length + 1]

    def targets(self, prompts: Sequence[Prompt], captions: Sequence[Sequence[Sequence[int]]]) -> Targets:
        """`captions` has, for each prompt, the tokens of any number of captions."""
        owners = [index for index, group in enumerate(captions) for _ in group]
        tokens = self._padded([each for group in captions for each in group])
        return Targets(self.stack(prompts), tokens, torch.tensor(owners, device=self.device))

    def log_probabilities(self, targets: Targets) -> Tensor:
        """The log-probability of every piece of the vocabulary, at each token."""
        return self.network(targets.prompts, targets.tokens, targets.owners).log_softmax(-1)

    def search(
        self, prompts: Sequence[Prompt], beams: int, keep: int, with_answer: bool = False
    ) -> Iterator[list[list[int]]]:
        """Each prompt's best captions, as tokens; `with_answer`, among those that hold the prompt's answer."""
        self.network.eval()
        batch_size = max(1, BATCH_BEAMS * (1 if self.device.type == "cpu" else 8) // beams)
        limits = self.decoding.max_length, self.decoding.length_penalty
        for batch in map(self.stack, sliced(prompts, batch_size)):
            phrases = batch.answer[:, 1:] if with_answer else None
            for found in beam_search(self.network, batch, beams, *limits, keep, phrases):
                distinct = dict.fromkeys(tuple(each.tokens) for each in found)  # an answer said twice is found twice
                # There is none if the answer is too long, or if training has diverged, which the loop goes on to say.
                yield list(map(list, distinct)) or [[END]]

    def sample(
        self, prompts: Sequence[Prompt], rngs: Sequence[np.random.Generator], count: int, temperature: float = 1.0
    ) -> list[list[list[int]]]:
        """`count` captions for each prompt, drawn with the prompt's own generator."""
        uniform = np.stack([rng.random((count, self.decoding.max_length), np.float32) for rng in rngs])
        numbers = torch.from_numpy(uniform).to(self.device)
        drawn: list[list[list[int]]] = sample(self.network.eval(), self.stack(prompts), numbers, temperature)
        return drawn

    def complete(self, prompts: Sequence[Prompt], starts: Sequence[Sequence[int]]) -> list[str]:
        """The best ending for each start, which may be empty. A start leaves room for `max_length` more tokens."""
        starts = [start[max(len(start) + self.decoding.max_length - MAX_CAPTION_TOKENS, 0) :] for start in starts]
        search = Continuation(self.network.eval(), self._padded(starts), self.decoding.max_length)
        limits = max(map(len, starts)) + self.decoding.max_length, self.decoding.length_penalty
        found = beam_search(search, self.stack(prompts), self.decoding.beams, *limits)
        return [self.vocabulary.decode(best.tokens[len(start) :]) for [best], start in zip(found, starts, strict=True)]

    def write(self, prompts: Sequence[Prompt]) -> Iterator[str]:
        return (self.vocabulary.decode(found[0]) for found in self.search(prompts, self.decoding.beams, keep=1))

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        longest = max(map(len, rows))
        filled = [[*row, *[PAD] * (longest - len(row))] for row in rows]
        return torch.tensor(filled, dtype=torch.long, device=self.device)
