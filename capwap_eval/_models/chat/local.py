"""A chat model that runs in this process, through transformers."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from more_itertools import flatten, map_reduce, sliced

from capwap_eval._base.errors import errors_about, warn
from capwap_eval._models.chat.local_network import (
    ROLE,
    TESTED,
    Network,
    check_sees_pictures,
    first_tokens,
    is_seq2seq,
    load_network,
)
from capwap_eval._models.chat.local_prefix import next_token_logits
from capwap_eval._models.chat.local_writing import write_after_prefixes
from capwap_eval._models.chat.protocol import Prompt, Reply
from capwap_eval._models.files import ModelFiles, find_adapter, find_model, with_adapter
from capwap_eval._models.hardware import choose_device, require_torch

if TYPE_CHECKING:
    from capwap_eval._models.chat.seq2seq import Seq2SeqModel

WRITING_BATCH = 8
CHOOSING_CHUNK = 256  # the prompts of one picture that are answered before any is handed on
LEAST_SHARE = 0.02
"""A model that gives the named replies less than this between them is about to say something else."""


class LocalModel:
    """Its files are found when its signature is asked for, and its weights are loaded by the first prompt."""

    def __init__(self, name: str, device: str | None = None) -> None:
        self.name, self.device = name, device
        self._has_warned = False

    @cached_property
    def _files(self) -> ModelFiles:
        require_torch(f"The chat model {self.name}")
        if not (adapter := find_adapter(self.name)):
            return find_model(self.name, role=ROLE)
        from capwap_eval._models.chat.adapters import base_of

        base = base_of(adapter)
        with errors_about(f"The adapter {adapter}"):
            return with_adapter(find_model(base, role=ROLE), adapter)

    @cached_property
    def _seq2seq(self) -> "Seq2SeqModel | None":
        from capwap_eval._models.chat.seq2seq import Seq2SeqModel

        return Seq2SeqModel(self._files, self.device) if is_seq2seq(self._files) else None

    @cached_property
    def signature(self) -> dict[str, str]:
        templates = b"".join(path.read_bytes() for path in sorted(self._files.folder.glob("chat_template.*")))
        template = hashlib.sha256(templates).hexdigest()[:12]
        return {"model": self._files.name, "revision": self._files.revision, "chat_template": template}

    def check_sees_pictures(self) -> None:
        check_sees_pictures(self._files)

    def write(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]:
        self._check_pictures(prompts)
        return (self._seq2seq.write if self._seq2seq else self._write)(prompts, max_tokens)

    def choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
        self._check_pictures(prompts)
        return (self._seq2seq.choose if self._seq2seq else self._choose)(prompts, replies)

    def _write(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]:
        network, keys = self._network(), _prefix_keys(prompts)
        # A penalty on repeats would need the prefix's tokens.
        can_share = network.module.config.model_type in TESTED and not network.penalises_repeats
        side_by_side = flatten(map_reduce(range(len(prompts)), keys.__getitem__).values())
        for indices in map_reduce(side_by_side, lambda index: prompts[index].picture is None).values():
            for batch in sliced(indices, WRITING_BATCH):
                own = [prompts[each] for each in batch]
                if can_share and all(each.picture or each.context for each in own):
                    replies = write_after_prefixes(network, [keys[each] for each in batch], own, max_tokens)
                else:
                    replies = network.generate(own, max_tokens)
                yield from zip(batch, replies, strict=True)

    def _choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
        import torch

        network = self._network()
        tokens = first_tokens(network.tokenizer, replies, self.name)
        for key, indices in map_reduce(range(len(prompts)), _prefix_keys(prompts).__getitem__).items():
            for chunk in sliced(indices, CHOOSING_CHUNK):
                logs = next_token_logits(network, key, [prompts[each] for each in chunk]).float().log_softmax(1)
                named = torch.stack([logs[:, each].logsumexp(1) for each in tokens], dim=1)
                self._check_it_answers(float(named.logsumexp(1).exp().median()), replies)
                yield from zip(chunk, named.cpu().double().softmax(1).tolist(), strict=True)

    def _check_pictures(self, prompts: Sequence[Prompt]) -> None:
        if any(each.picture for each in prompts):
            self.check_sees_pictures()

    def _network(self) -> Network:
        return load_network(self._files, choose_device(self.device))

    def _check_it_answers(self, share: float, replies: Sequence[str]) -> None:
        if share < LEAST_SHARE and not self._has_warned:
            self._has_warned = True
            warn(
                f"The model {self.name} would not start its answer with {' or '.join(replies)} (it gives them "
                f"{share:.1%} in all), so its choices mean little. Name a model that answers without reasoning first."
            )


def _prefix_keys(prompts: Sequence[Prompt]) -> list[tuple[str, str]]:
    digests = {picture: picture.digest() for picture in {each.picture for each in prompts} if picture}
    return [(digests[each.picture] if each.picture else "", each.context) for each in prompts]
