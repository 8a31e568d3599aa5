"""Pictures and texts in the one space of a CLIP or SigLIP model. Each is encoded once, for all runs of a process."""

import base64
import hashlib
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from more_itertools import sliced

from capwap_eval import Example, InputError
from capwap_eval.toolkit import Model, load_model
from capwap_plugins._batches import TextCache, cached_step, fp32_inference, with_progress

BATCH_SIZE = 8
KEPT = 20_000  # in memory, of pictures and again of texts: 60 MB each with the default model

Vector = npt.NDArray[np.float32]
Encode = Callable[[list[str]], Iterator[Vector]]

_caches: weakref.WeakKeyDictionary[Model, tuple[TextCache[Vector], TextCache[Vector]]] = weakref.WeakKeyDictionary()


class DualEncoder:
    def __init__(self, name: str, device: str | None, example: str, precision: str = "fp32") -> None:
        self.model = load_model(name, "AutoModel", device, precision)
        config = self.model.network.config
        if config.model_type not in ("clip", "siglip", "siglip2") or self.model.image_processor is None:
            raise InputError(
                f"The model {name} is not a CLIP model or a SigLIP model with its image processor. "
                f"Name one such as {example}."
            )
        self.is_siglip = config.model_type != "clip"
        self.window: int = config.text_config.max_position_embeddings
        positions = self.model.network.text_model.embeddings.position_embedding.weight
        self.fingerprint = hashlib.sha256(positions.detach().cpu().numpy().tobytes()).hexdigest()[:16]
        """The same for a model and for its copy in a folder."""
        fresh = TextCache[Vector](None, KEPT, lambda _: 1), TextCache[Vector](None, KEPT, lambda _: 1)
        self._pictures, self._texts = _caches.setdefault(self.model, fresh)

    def pictures(self, examples: Sequence[Example]) -> list[Vector]:
        """A unit vector for each example's picture."""
        digests = {picture: picture.digest() for picture in dict.fromkeys(each.picture for each in examples) if picture}
        sources = {digest: picture for picture, digest in digests.items()}

        def encode(missing: list[str]) -> Iterator[Vector]:
            assert self.model.image_processor is not None
            for batch in with_progress(sliced(missing, BATCH_SIZE), len(missing), "Encoding pictures", "picture"):
                # One at a time, since a batch of large photographs would fill the memory.
                pixels = [self.model.image_processor(sources[each].open()) for each in batch]
                inputs = {name: np.concatenate([each[name] for each in pixels]) for name in pixels[0]}
                yield from self._run(self.model.network.get_image_features, inputs)

        found = self._pictures(sources, self._stored("picture vectors 1", encode))
        return [found[digests[each.picture]] for each in examples if each.picture]

    def texts(self, texts: Iterable[str]) -> dict[str, Vector]:
        """A unit vector for each text. What does not fit the window is not read."""

        def encode(missing: list[str]) -> Iterator[Vector]:
            for batch in with_progress(sliced(missing, 2 * BATCH_SIZE), len(missing), "Encoding texts", "text"):
                # SigLIP was trained on texts that are padded to its window, with no mask, and reads their last token.
                padding = "max_length" if self.is_siglip else "longest"
                found = self._tokens(
                    batch, padding=padding, truncation=True, max_length=self.window, padding_side="right"
                )
                names = ("input_ids",) if self.is_siglip else ("input_ids", "attention_mask")
                yield from self._run(self.model.network.get_text_features, {name: found[name] for name in names})

        return self._texts(texts, self._stored("text vectors 1", encode))

    def lengths(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._tokens(texts, verbose=False)["input_ids"])) if texts else []

    def _stored(self, step: str, encode: Encode) -> Encode:
        def as_text(new: list[str]) -> Iterator[tuple[str, str]]:
            return zip(
                new, (base64.b64encode(each.astype("<f4").tobytes()).decode() for each in encode(new)), strict=True
            )

        def vectors(wanted: list[str]) -> Iterator[Vector]:
            found = cached_step(step, self.model, wanted, as_text)
            return (np.frombuffer(base64.b64decode(found[each]), "<f4") for each in wanted)

        return vectors

    def _tokens(self, texts: Sequence[str], **options: Any) -> Any:
        texts = [each.lower() for each in texts] if self.is_siglip else list(texts)  # as it was trained
        return self.model.tokenizer(texts, split_special_tokens=True, **options)

    def _run(self, encoder: Any, inputs: dict[str, Any]) -> list[Vector]:
        import torch

        tensors = {name: torch.as_tensor(each, device=self.model.network.device) for name, each in inputs.items()}
        with fp32_inference(self.model):
            return list(torch.nn.functional.normalize(encoder(**tensors).pooler_output, dim=1).cpu().numpy())
