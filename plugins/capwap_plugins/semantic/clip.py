"""CLIPScore (Hessel et al. 2021), which needs the photograph and no reference."""

from collections.abc import Sequence

from capwap_eval import Corpus, Example
from capwap_eval.toolkit import warn
from capwap_plugins._batches import ModelMetric
from capwap_plugins._tokens import while_option_is
from capwap_plugins.pictures.embeddings import DualEncoder

DEFAULT_MODEL = "openai/clip-vit-base-patch32@c237dc49a33fc61debc9276459120b7eac67e7ef"
"""The hub's conversion to safetensors. The main branch has only pickled weights."""


class ClipScore(ModelMetric):
    """The cosine of a caption's and its photograph's CLIP or SigLIP embeddings, or 0 where that is negative."""

    name = "clip_score"
    needs = ("image",)
    english_only = while_option_is("model_name", DEFAULT_MODEL.partition("@")[0])

    def __init__(self, model: str = DEFAULT_MODEL, prefix: str = "") -> None:
        self.model_name, self.prefix = model, prefix

    def prepare(self, corpus: Corpus) -> None:
        self.encoder = DualEncoder(self.model_name, corpus.device, DEFAULT_MODEL, corpus.precision)
        self.model = self.encoder.model
        self._has_warned = False

    def measure(self, examples: Sequence[Example]) -> list[float]:
        if not self._has_warned and any(self.evidence(examples)):
            warn(
                f"clip_score reads only the first {self.encoder.window} tokens of a caption. Its evidence lists those "
                "cut, and image_match reads them all."
            )
            self._has_warned = True
        nonempty = [each for each in examples if not each.is_empty]
        pictures, texts = self.encoder.pictures(nonempty), self.encoder.texts(map(self._text, nonempty))
        cosines = {each: float(texts[self._text(each)] @ own) for each, own in zip(nonempty, pictures, strict=True)}
        return [min(max(cosines.get(each, 0.0), 0.0), 1.0) for each in examples]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, int]]]:
        """Of a caption that is too long, how much was not read."""
        unread = (each - self.encoder.window for each in self.encoder.lengths(list(map(self._text, examples))))
        return [[{"tokens_not_read": each}] if each > 0 else [] for each in unread]

    def _text(self, example: Example) -> str:
        return f"{self.prefix} {example.caption}".strip()
