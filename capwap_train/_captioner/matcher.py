"""A discriminator that matches a caption's words with its image, and knows nothing of their order."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from capwap_train._captioner.captioner import Captioner, Targets
from capwap_train._captioner.network import Prompts
from capwap_train._captioner.vocabulary import PAD
from capwap_train._recipe.schema import Match


class Matcher(nn.Module):
    """A caption's reward is `sharpness` times the cosine between its image's vector and the sum of its words'."""

    centre: Tensor
    spread: Tensor

    def __init__(self, captioner: Captioner, settings: Match) -> None:
        super().__init__()
        self.settings, self._is_grid = settings, captioner.feature_source["kind"] == "grid"
        self.word = nn.Embedding(len(captioner.vocabulary), captioner.size.width, padding_idx=PAD)
        self.image = nn.Linear(captioner.feature_width, captioner.size.width)
        with torch.no_grad():
            self.word.weight.mul_(0.02)  # so that a word which training seldom meets stays neutral
        self.register_buffer("centre", torch.zeros(captioner.feature_width))
        self.register_buffer("spread", torch.ones(captioner.feature_width))

    def standardise(self, batches: Sequence[Prompts]) -> None:
        """Pictures' features have much in common, which would drown what tells them apart."""
        wholes = torch.cat([self._wholes(each) for each in batches])
        self.centre, self.spread = wholes.mean(0), wholes.std(0).clamp(min=0.01)

    def images(self, prompts: Prompts, dropout: float = 0.0) -> Tensor:
        vectors = functional.dropout((self._wholes(prompts) - self.centre) / self.spread, dropout)
        return self.settings.sharpness * functional.normalize(self.image(vectors).float())

    def captions(self, tokens: Tensor) -> Tensor:
        return functional.normalize(self.word(tokens).sum(1))

    def rewards(self, targets: Targets) -> Tensor:
        """Each token's share of its caption's reward, with 0 for padding."""
        words = self.word(targets.tokens)
        shares = (words * self.images(targets.prompts)[targets.owners, None]).sum(-1)
        return shares / words.sum(1).norm(dim=1, keepdim=True)

    def _wholes(self, prompts: Prompts) -> Tensor:
        """A grid's first region is the whole picture. A detector's objects are averaged."""
        vectors = prompts.vectors[:, :1] if self._is_grid else prompts.vectors
        present = prompts.is_region[:, : vectors.shape[1], None]
        return (functional.layer_norm(vectors.float(), vectors.shape[-1:]) * present).sum(1) / present.sum(1)
