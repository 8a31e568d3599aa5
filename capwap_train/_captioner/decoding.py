"""Sampling and beam search, over any network that goes one token at a time. Captions end with END."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from capwap_train._captioner.network import Prompts
from capwap_train._captioner.vocabulary import END, PAD, START


class Decoder(Protocol):
    """The state has `select(kept)` and `reorder(parents)`, as the Transformer's `KVCache` does."""

    def encode(self, prompts: Prompts) -> Any: ...

    def step(self, state: Any, tokens: Tensor, /) -> tuple[Tensor, Any]:
        """The logits that follow one more token of each caption. `tokens` is [prompt, caption]."""


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    score: float


def length_penalty(length: int, alpha: float) -> float:
    """Wu et al. 2016. The length counts END."""
    return float(((5 + length) / 6) ** alpha)


@torch.no_grad()
def sample(network: Decoder, prompts: Prompts, uniforms: Tensor, temperature: float = 1.0) -> list[list[list[int]]]:
    """Sample captions by inverse transform, from numbers in [0, 1) of the shape [prompt, caption, position].

    The caller draws the numbers, so that a caption does not depend on its batch. A caption ends when they run out.
    """
    count, captions, max_length = uniforms.shape
    state = network.encode(prompts)
    drawn = torch.full((count, captions, max_length + 1), END, device=uniforms.device)
    active = torch.arange(count, device=uniforms.device)
    tokens = torch.full_like(drawn[..., 0], START)
    for position in range(max_length):
        logits, state = network.step(state, tokens)
        cumulative = (logits / temperature).softmax(-1).cumsum(-1)
        threshold = uniforms[active, :, position, None] * cumulative[..., -1:]
        chosen = torch.searchsorted(cumulative, threshold, right=True)[..., 0].clamp(max=logits.shape[-1] - 1)
        drawn[active, :, position] = tokens = chosen.masked_fill(tokens == END, END)
        going = (tokens != END).any(1)
        if not going.any():
            break
        if not going.all():
            active, tokens, state = active[going], tokens[going], state.select(going)
    return [[row[: row.index(END) + 1] for row in rows] for rows in drawn.tolist()]


@dataclass(frozen=True)
class _Forcing:
    inner: Any
    forced: Tensor  # [prompt, position]: the tokens that must come next, with padding where the choice is free

    def select(self, kept: Tensor) -> "_Forcing":
        return _Forcing(self.inner.select(kept), self.forced[kept])

    def reorder(self, parents: Tensor) -> "_Forcing":
        return _Forcing(self.inner.reorder(parents), self.forced)


class Continuation:
    """A network whose captions begin with each prompt's padded start, and end at most `room` tokens after it."""

    def __init__(self, network: Decoder, starts: Tensor, room: int) -> None:
        self.network = network
        self.forced = functional.pad(starts, (0, room + 1)).scatter(1, (starts != PAD).sum(1, True) + room, END)

    def encode(self, prompts: Prompts) -> _Forcing:
        return _Forcing(self.network.encode(prompts), self.forced)

    def step(self, state: _Forcing, tokens: Tensor) -> tuple[Tensor, _Forcing]:
        logits, inner = self.network.step(state.inner, tokens)
        forced = state.forced[:, :1, None]
        is_barred = (forced != PAD) & (forced != torch.arange(logits.shape[-1], device=logits.device))
        return logits.masked_fill(is_barred, -torch.inf), _Forcing(inner, state.forced[:, 1:])


class TopKBeams:
    """Chooses the beams that go on. `scores` is [prompt, beam, token]."""

    def __init__(self, beams: int) -> None:
        self.beams = beams

    def endings(self, scores: Tensor) -> Tensor:
        return scores[..., END]

    def choose(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The best scores, and their places among all of a prompt's beams and tokens."""
        return tuple(scores.flatten(1).topk(min(self.beams, scores[0].numel())))

    def keep_prompts(self, kept: Tensor) -> None:
        pass


class ConstrainedBeams(TopKBeams):
    """Only a caption that holds its prompt's phrase may end.

    Beams compete within three banks: before the phrase, inside it and after it. Otherwise the likelier beams without
    the phrase would crowd the others out.
    """

    def __init__(self, beams: int, phrases: Tensor) -> None:
        super().__init__(beams)
        self.phrases = functional.pad(phrases, (0, 1), value=PAD)
        self.said = torch.zeros_like(self.phrases[:, :1])

    def endings(self, scores: Tensor) -> Tensor:
        return scores[..., END].masked_fill(self.phrases.gather(1, self.said) != PAD, -torch.inf)

    def choose(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        wanted, size = self.phrases.gather(1, self.said), scores.shape[-1]
        done = wanted == PAD
        saying, speakers = super().choose(scores.gather(2, wanted[..., None]).masked_fill(done[..., None], -torch.inf))
        before, early = super().choose(scores.masked_fill((done | (self.said > 0))[..., None], -torch.inf))
        after, late = super().choose(scores.masked_fill(~done[..., None], -torch.inf))
        advanced = self.said.gather(1, speakers) + ~done.gather(1, speakers)
        places = torch.cat([speakers * size + wanted.gather(1, speakers), early, late], 1)
        self.said = torch.cat([advanced, torch.zeros_like(early), self.said.gather(1, late // size)], 1)
        return torch.cat([saying, before, after], 1), places

    def keep_prompts(self, kept: Tensor) -> None:
        self.phrases, self.said = self.phrases[kept], self.said[kept]


@torch.no_grad()
def beam_search(
    network: Decoder,
    prompts: Prompts,
    beams: int,
    max_length: int,
    alpha: float,
    keep: int = 1,
    phrases: Tensor | None = None,
) -> list[list[Hypothesis]]:
    """For each prompt, the `keep` best captions of 1 to `max_length` tokens, by log-probability over the penalty.

    A prompt is left only when no live beam could still overtake those. `phrases` has, for each prompt, padded
    tokens that its captions must hold.
    """
    chooser = TopKBeams(beams) if phrases is None else ConstrainedBeams(beams, phrases)
    state, count, device = network.encode(prompts), len(prompts.vectors), prompts.vectors.device
    ended = torch.full((count, keep, max_length + 1), PAD, device=device)
    ended_scores = torch.full((count, keep), -torch.inf, device=device)
    active = torch.arange(count, device=device)
    live, live_scores = torch.full((count, 1, 1), START, device=device), torch.zeros(count, 1, device=device)
    for length in range(max_length + 1):
        logits, state = network.step(state, live[..., -1])
        scores = logits.log_softmax(-1).add_(live_scores[..., None])
        if length:
            closed = functional.pad(functional.pad(live[..., 1:], (0, 1), value=END), (0, max_length - length))
            pool = torch.cat([ended_scores[active], chooser.endings(scores) / length_penalty(length + 1, alpha)], 1)
            ended_scores[active], best = pool.topk(keep)
            ended[active] = torch.cat([ended[active], closed], 1).take_along_dim(best[..., None], 1)
        scores[..., END] = -torch.inf
        live_scores, best = chooser.choose(scores)
        parents, tokens = best // scores.shape[-1], best % scores.shape[-1]
        live = torch.cat([live.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)
        going = live_scores.amax(1) / length_penalty(max_length + 1, alpha) > ended_scores[active, -1]
        if not going.any():
            break
        if not going.all():
            active, live, live_scores, parents = active[going], live[going], live_scores[going], parents[going]
            state = state.select(going)
            chooser.keep_prompts(going)
        state = state.reorder(parents)
    return [
        [Hypothesis(row[: row.index(END) + 1], score) for row, score in zip(*each, strict=True) if score > -torch.inf]
        for each in zip(ended.tolist(), ended_scores.tolist(), strict=True)
    ]
