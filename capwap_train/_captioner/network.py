"""What every architecture shares: how prompts and tokens are embedded, and how a state becomes logits."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from capwap_train._captioner.vocabulary import END, IMAGE, PAD, SPECIALS
from capwap_train._recipe.schema import MAX_CAPTION_TOKENS, Model

MAX_PROMPT_TOKENS = 48
GRID_SIZE = 10  # box centres fall on a grid of this many cells a side
IMAGE_SEGMENT, QUESTION_SEGMENT, ANSWER_SEGMENT, CAPTION_SEGMENT = range(4)
MASKED_LOGIT = -1e4  # a logit that gives no probability, and no NaN in an entropy


@dataclass(frozen=True)
class Prompts:
    """What a captioner is given, padded into tensors."""

    vectors: Tensor
    boxes: Tensor
    is_region: Tensor
    question: Tensor  # With its delimiter, and padded, like `answer`. Both have no columns for plain captioning.
    answer: Tensor


class Network(nn.Module):
    """An architecture defines `build`, `read` for whole captions, and the methods of a `Decoder`."""

    def __init__(self, size: Model, vocabulary_size: int, feature_width: int) -> None:
        super().__init__()
        self.region = nn.Linear(feature_width, size.width)
        self.place = nn.Embedding(GRID_SIZE**2, size.width)
        self.rank = nn.Embedding(size.regions, size.width)
        self.token = nn.Embedding(vocabulary_size, size.width)
        self.position = nn.Embedding(max(MAX_CAPTION_TOKENS + 1, MAX_PROMPT_TOKENS), size.width)
        self.segment = nn.Embedding(4, size.width)
        self.input_norm, self.output_norm = nn.LayerNorm(size.width), nn.LayerNorm(size.width)
        self.dropout = nn.Dropout(size.dropout)
        self.build(size)
        self.output_bias = nn.Parameter(torch.zeros(vocabulary_size))
        for embedding in (self.place, self.rank, self.token, self.position, self.segment):
            nn.init.normal_(embedding.weight, std=size.width**-0.5)

    def build(self, size: Model) -> None:
        raise NotImplementedError

    def read(self, prompts: Prompts, targets: Tensor, owners: Tensor) -> Tensor:
        """The state before each token of `targets` that is not padding, in order. `owners` gives each row's prompt."""
        raise NotImplementedError

    def forward(self, prompts: Prompts, targets: Tensor, owners: Tensor) -> Tensor:
        return self.logits(self.read(prompts, targets, owners))

    def logits(self, states: Tensor) -> Tensor:
        bias = self.output_bias.clone()
        bias[:END] = bias[END + 1 : len(SPECIALS)] = MASKED_LOGIT
        return functional.linear(self.output_norm(states), self.token.weight, bias).float()

    def _embed_prompts(self, prompts: Prompts) -> tuple[Tensor, Tensor]:
        vectors = prompts.vectors.to(self.region.weight.dtype)
        vectors = functional.layer_norm(vectors, vectors.shape[-1:])  # so one learning rate suits any image model
        cells = ((prompts.boxes[..., :2] + prompts.boxes[..., 2:]) / 2 * GRID_SIZE).long().clamp(0, GRID_SIZE - 1)
        regions = functional.relu(self.region(vectors)) + self.place(cells[..., 1] * GRID_SIZE + cells[..., 0])
        regions = regions + self.rank.weight[: regions.shape[1]] + self.segment.weight[IMAGE_SEGMENT]
        marker = prompts.answer.new_full((len(regions), 1), IMAGE)
        embedded = [self._embed_text(marker, IMAGE_SEGMENT), regions]
        embedded += [self._embed_text(prompts.question, QUESTION_SEGMENT)]
        embedded += [self._embed_text(prompts.answer, ANSWER_SEGMENT)]
        visible = [marker != PAD, prompts.is_region, prompts.question != PAD, prompts.answer != PAD]
        return torch.cat(embedded, 1), torch.cat(visible, 1)

    def _embed_text(self, tokens: Tensor, segment: int, start: int = 0) -> Tensor:
        positions = self.position.weight[start : start + tokens.shape[-1]]
        return self.token(tokens) + positions + self.segment.weight[segment]
