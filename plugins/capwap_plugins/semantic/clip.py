"""CLIPScore (Hessel et al. 2021), which needs the photograph and no reference."""

from collections.abc import Sequence
from typing import Any

from more_itertools import sliced

from capwap_eval import Corpus, Example, InputError
from capwap_eval.toolkit import load_model, warn
from capwap_plugins._batches import ModelMetric, fp32_inference, with_progress
from capwap_plugins._tokens import while_option_is

DEFAULT_MODEL = "openai/clip-vit-base-patch32@c237dc49a33fc61debc9276459120b7eac67e7ef"
"""The hub's conversion to safetensors. The main branch has only pickled weights."""
BATCH_SIZE = 16


class ClipScore(ModelMetric):
    """The cosine of a caption's and its photograph's CLIP embeddings, or 0 where that is negative."""

    name = "clip_score"
    needs = ("image",)
    english_only = while_option_is("model_name", DEFAULT_MODEL.partition("@")[0])

    def __init__(self, model: str = DEFAULT_MODEL, prefix: str = "") -> None:
        self.model_name, self.prefix = model, prefix

    def prepare(self, corpus: Corpus) -> None:
        self.model = load_model(self.model_name, "AutoModel", corpus.device)
        if self.model.network.config.model_type != "clip" or self.model.image_processor is None:
            raise InputError(
                f"The model {self.model_name} is not a CLIP model with its image processor. "
                f"Name one such as {DEFAULT_MODEL}."
            )
        self.window = self.model.network.config.text_config.max_position_embeddings
        self._has_warned = False

    def measure(self, examples: Sequence[Example]) -> list[float]:
        if not self._has_warned and any(self.evidence(examples)):
            warn(f"clip_score reads only the first {self.window} tokens of a caption. Its evidence lists those cut.")
            self._has_warned = True
        nonempty = [each for each in examples if not each.is_empty]
        values: dict[Example, float] = {}
        for batch in with_progress(sliced(nonempty, BATCH_SIZE), len(nonempty), "CLIP"):
            values.update(zip(batch, self._cosines(batch), strict=True))
        return [values.get(each, 0.0) for each in examples]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, int]]]:
        """Of a caption that is too long, how much was not read."""
        lengths = map(len, self._tokens(examples, verbose=False)["input_ids"])
        return [[{"tokens_not_read": each - self.window}] if each > self.window else [] for each in lengths]

    def _tokens(self, examples: Sequence[Example], **options: Any) -> Any:
        texts = [f"{self.prefix} {each.caption}".strip() for each in examples]
        return self.model.tokenizer(texts, split_special_tokens=True, **options)

    def _cosines(self, batch: Sequence[Example]) -> list[float]:
        network = self.model.network
        tokens = self._tokens(batch, padding=True, truncation=True, max_length=self.window, return_tensors="pt")
        assert self.model.image_processor is not None  # prepare checked it
        pixels = self.model.image_processor([each.image for each in batch], return_tensors="pt")["pixel_values"]
        inputs = {"input_ids": tokens["input_ids"], "attention_mask": tokens["attention_mask"], "pixel_values": pixels}
        with fp32_inference(self.model):
            found = network(**{name: each.to(network.device) for name, each in inputs.items()})
        return list((found.text_embeds * found.image_embeds).sum(1).clamp(0, 1).tolist())
