"""Two LSTM captioners with additive attention: Up-Down (Anderson et al. 2018) and Att2in (Rennie et al. 2017).

They attend to the whole embedded prompt, so a question and an answer are so many more regions.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from capwap_train._captioner.network import Network, Prompts
from capwap_train._captioner.vocabulary import PAD, START
from capwap_train._recipe.schema import Model


@dataclass(frozen=True)
class Memory:
    values: Tensor  # [prompt, position, channel], like `keys`
    keys: Tensor
    visible: Tensor
    mean: Tensor
    cells: tuple[Tensor, ...]  # [prompt, caption, channel]: the LSTMs' outputs and cells

    def select(self, kept: Tensor | slice) -> "Memory":
        prompt = self.values[kept], self.keys[kept], self.visible[kept], self.mean[kept]
        return Memory(*prompt, tuple(each[kept] for each in self.cells))

    def reorder(self, parents: Tensor) -> "Memory":
        return replace(self, cells=tuple(each.take_along_dim(parents[..., None], 1) for each in self.cells))


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner = (width + 1) // 2
        self.key, self.query = nn.Linear(width, inner), nn.Linear(width, inner, bias=False)
        self.score = nn.Parameter(torch.randn(inner) * inner**-0.5)

    def forward(self, memory: Memory, queries: Tensor) -> Tensor:
        matches = torch.tanh(memory.keys[:, None] + self.query(queries)[:, :, None])
        scores = (matches * self.score.to(matches.dtype)).sum(-1).masked_fill(~memory.visible[:, None], -torch.inf)
        return scores.softmax(-1) @ memory.values


class Recurrent(Network):
    cell_count: int

    def advance(self, memory: Memory, words: Tensor, cells: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The cells after one more word. The first is the output."""
        raise NotImplementedError

    def encode(self, prompts: Prompts) -> Memory:
        embedded, visible = self._embed_prompts(prompts)
        values = self.dropout(self.input_norm(embedded))
        mean = (values * visible[..., None]).sum(1, keepdim=True) / visible.sum(1)[:, None, None]
        keys = self.attention.key(values)
        return Memory(values.to(keys.dtype), keys, visible, mean, (torch.zeros_like(mean),) * self.cell_count)

    def step(self, memory: Memory, tokens: Tensor) -> tuple[Tensor, Memory]:
        memory = self._after(memory, self._embed_words(tokens))
        return self.logits(memory.cells[0]), memory

    def read(self, prompts: Prompts, targets: Tensor, owners: Tensor) -> Tensor:
        # With the longest first, the rows that are left at each position are a slice.
        order = (targets != PAD).sum(1).argsort(descending=True, stable=True)
        present, memory = (targets[order] != PAD).T, self.encode(prompts).select(owners[order])
        tokens = functional.pad(targets[order, :-1], (1, 0), value=START).T[present]
        states = []
        for words in self._embed_words(tokens[:, None]).split(present.sum(1).tolist()):
            memory = self._after(memory.select(slice(len(words))), words)
            states.append(memory.cells[0][:, 0])
        places = (present.flatten().cumsum(0) - 1).view(present.shape).T[order.argsort()]
        return self.dropout(torch.cat(states).index_select(0, places[targets != PAD]))

    def _embed_words(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.input_norm(self.token(tokens)))

    def _after(self, memory: Memory, words: Tensor) -> Memory:
        return replace(memory, cells=self.advance(memory, words, tuple(each.expand_as(words) for each in memory.cells)))


class UpDown(Recurrent):
    """One LSTM chooses where to look, and a second chooses the word."""

    cell_count = 4

    def build(self, size: Model) -> None:
        self.attention = Attention(size.width)
        self.top_down, self.language = nn.LSTMCell(3 * size.width, size.width), nn.LSTMCell(2 * size.width, size.width)

    def advance(self, memory: Memory, words: Tensor, cells: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        looking = _through(self.top_down, [cells[0], memory.mean.expand_as(words), words], cells[2:])
        return *_through(self.language, [self.attention(memory, looking[0]), looking[0]], cells[:2]), *looking


class Att2in(Recurrent):
    """One LSTM. What it attends to enters only the cell's input, a maxout of two units, and none of the gates."""

    cell_count = 2

    def build(self, size: Model) -> None:
        self.attention = Attention(size.width)
        self.from_text = nn.Linear(2 * size.width, 5 * size.width)
        self.from_image = nn.Linear(size.width, 2 * size.width, bias=False)

    def advance(self, memory: Memory, words: Tensor, cells: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        output, cell = cells
        gates, units = self.from_text(torch.cat([words, output], -1)).tensor_split([3 * words.shape[-1]], -1)
        let_in, keep, let_out = gates.sigmoid().chunk(3, -1)
        units = units + self.from_image(self.attention(memory, output))
        cell = keep * cell + let_in * torch.maximum(*units.chunk(2, -1))
        return let_out * cell.tanh(), cell


def _through(lstm: nn.LSTMCell, inputs: list[Tensor], cells: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    after = lstm(torch.cat(inputs, -1).flatten(0, 1), tuple(each.flatten(0, 1) for each in cells))
    return tuple(each.view_as(cells[0]) for each in after)
