"""An instruction-tuned encoder-decoder, such as Flan-T5, behind the interface of a chat model."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from more_itertools import sliced

from capwap_eval._base.errors import InputError, SetupError, show
from capwap_eval._models.chat.local_network import first_tokens
from capwap_eval._models.chat.protocol import Prompt, Reply
from capwap_eval._models.chat.t5 import first_logits
from capwap_eval._models.files import ModelFiles, Role
from capwap_eval._models.forks import loading, running_batch
from capwap_eval._models.hardware import choose_device
from capwap_eval._models.loading import load_weights
from capwap_eval._models.onednn import speed_up

ROLE = Role("model", "reader=, --reader or --model", "an instruction-tuned encoder-decoder such as google/flan-t5-base")
WRITING_BATCH = CHOOSING_BATCH = 64
LONGEST_PROMPT = 2048  # in tokens. Memory grows as its square.


@functools.lru_cache(maxsize=1)
def load_seq2seq(files: ModelFiles, device: str, precision: str) -> tuple[Any, Any]:
    """The network and its tokenizer, which a reader and a writer of questions share."""
    network, tokenizer = load_weights(files, "AutoModelForSeq2SeqLM", ROLE)
    if files.adapter:
        from capwap_eval._models.chat.adapters import merged

        network = merged(network, files.adapter)
    return speed_up(network.to(device)) if precision == "fp32" else network.to(device, torch.bfloat16), tokenizer


@running_batch()
def plain_tokens(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """A "</s>" in a user's text must not end the prompt."""
    special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    encoded = tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True, verbose=False)
    return [[token for token in each if token not in special] for each in encoded["input_ids"]]


class Seq2SeqModel:
    def __init__(self, files: ModelFiles, device: str | None, precision: str = "fp32") -> None:
        self._files, self._device, self._precision = files, device, precision
        self.signature = {"model": files.name, "revision": files.revision, "precision": precision}

    def check_sees_pictures(self) -> None:
        raise InputError(f"The model {self._files.name} reads only text. Name a vision-language model.")

    def write(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]:
        network, tokenizer = self._loaded
        rows = self._rows(prompts)
        for batch in sliced(sorted(range(len(rows)), key=lambda index: len(rows[index])), WRITING_BATCH):
            with running_batch(), torch.inference_mode(), torch.autocast(network.device.type, enabled=False):
                inputs = tokenizer.pad({"input_ids": [rows[each] for each in batch]}, return_tensors="pt")
                options = {"max_new_tokens": max_tokens, "do_sample": False, "num_beams": 1, "synced_gpus": False}
                written = network.generate(**inputs.to(network.device), **options)[:, 1:].tolist()
                texts = tokenizer.batch_decode(written, skip_special_tokens=True)
            for index, text, tokens in zip(batch, texts, written, strict=True):
                yield index, Reply(text.strip(), tokenizer.eos_token_id not in tokens)

    def choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
        network, tokenizer = self._loaded
        tokens = first_tokens(tokenizer, replies, self._files.name)
        for indices in sliced(range(len(prompts)), CHOOSING_BATCH):
            rows = self._rows([prompts[each] for each in indices])
            with running_batch(), torch.inference_mode(), torch.autocast(network.device.type, enabled=False):
                logits = _first_logits(network, rows).float()
                named = torch.stack([logits[:, each].logsumexp(1) for each in tokens], dim=1)
            if named.isnan().any():
                raise SetupError(f"The model {self._files.name} gives NaN. Use another precision, device or model.")
            yield from zip(indices, named.cpu().double().softmax(1).tolist(), strict=True)

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        with loading:
            return load_seq2seq(self._files, choose_device(self._device), self._precision)

    def _rows(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        texts, tokenizer = [each.context + each.text for each in prompts], self._loaded[1]
        found = plain_tokens(tokenizer, texts)
        for text, tokens in zip(texts, found, strict=True):
            if len(tokens) > LONGEST_PROMPT:
                raise InputError(
                    f"The prompt {show(text)} has {len(tokens):,} tokens, and {self._files.name} is given at most "
                    f"{LONGEST_PROMPT:,}. Shorten it, or name a chat model with a longer window."
                )
        return [[*each, tokenizer.eos_token_id] for each in found]


def _first_logits(network: Any, rows: Sequence[list[int]]) -> Any:
    if network.config.model_type == "t5":
        return first_logits(network, rows)
    start = torch.tensor([[network.generation_config.decoder_start_token_id]], device=network.device)
    inputs = (torch.tensor([each], device=network.device) for each in rows)
    return torch.cat([network(input_ids=each, decoder_input_ids=start).logits[:, 0] for each in inputs])
