"""A loaded chat model: from prompts to its tensors, and from its tokens to replies."""

import functools
import inspect
import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from capwap_eval._base.errors import InputError, raise_outside_cause, show
from capwap_eval._models.chat.protocol import Prompt, Reply
from capwap_eval._models.files import ModelFiles, Role, cannot_load
from capwap_eval._models.forks import fork_safe_lock, loading, running_batch
from capwap_eval._models.loading import load_image_processor, load_weights, quiet_transformers
from capwap_eval._models.onednn import off_the_heap, speed_up

ROLE = Role("chat model", "judge=, reader= or --model", "an instruction-tuned model that has a chat template")
LONGEST_SIDE = 1024
LARGE_BYTES = 5e9  # weights of this size run in the precision that they are stored in, and smaller ones in fp32
TESTED = ("idefics3", "smolvlm", "llama")
"""The architectures that are known to give the same answers with our short cuts as without."""

Method = Literal["tree", "singly", "whole"]
"""After a shared prefix, the prompts go through the network together or one by one; or else each goes whole."""


class Network:
    def __init__(self, name: str, module: Any, tokenizer: Any, processor: Any) -> None:
        if not (processor or tokenizer).chat_template:
            raise InputError(f"The model {name} has no chat template. Give {ROLE.kind}.")
        tokenizer.padding_side, tokenizer.pad_token = "left", tokenizer.pad_token or tokenizer.eos_token
        self.name, self.module, self.tokenizer, self.processor = name, module, tokenizer, processor
        self.method: Method | None = "tree" if module.config.model_type in TESTED else None  # None until tried
        self.prefixes: OrderedDict[Any, Any] = OrderedDict()
        # transformers is renaming this argument.
        self.cache_name = "cache" if "cache" in inspect.signature(module.forward).parameters else "past_key_values"
        self._lock = fork_safe_lock()
        special = [each for each in tokenizer.get_added_vocab() if each.startswith(("<", "[")) and len(each) > 2]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    @property
    def penalises_repeats(self) -> bool:
        settings = self.module.generation_config
        return settings.repetition_penalty not in (None, 1) or bool(settings.no_repeat_ngram_size)

    @contextmanager
    def running(self) -> Iterator[None]:
        """One thread at a time, since some networks keep state between calls. A trainer's autocast stays outside."""
        import torch

        with self._lock, running_batch(), torch.inference_mode(), quiet_transformers():  # noqa: SIM117
            with torch.autocast(self.module.device.type, enabled=False):
                yield

    def as_text(self, text: str) -> str:
        """A space breaks up a token of the template, so that a user's text cannot end the turn or add a picture."""
        return self._special.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def render(self, prompt: Prompt) -> str:
        text = self.as_text(prompt.context + prompt.text)
        parts = [*[{"type": "image"}] * bool(prompt.picture), {"type": "text", "text": text}]
        turn = {"role": "user", "content": parts if self.processor else text}
        template = (self.processor or self.tokenizer).apply_chat_template
        return str(template([turn], tokenize=False, add_generation_prompt=True, enable_thinking=False))

    def tokens(self, prompt: Prompt) -> list[int]:
        """With the picture as its one placeholder."""
        return list(self.tokenizer(self.render(prompt), add_special_tokens=False)["input_ids"])

    def inputs(self, prompts: Sequence[Prompt]) -> dict[str, Any]:
        """Padded on the left. All of the prompts have a picture, or none has."""
        texts, pictures = list(map(self.render, prompts)), [[shrunk(each)] for each in prompts if each.picture]
        has_start = bool(self.tokenizer.bos_token) and texts[0].startswith(self.tokenizer.bos_token)
        options = {"padding": True, "add_special_tokens": not has_start, "return_tensors": "pt"}
        found = self.processor(text=texts, images=pictures, **options) if pictures else self.tokenizer(texts, **options)
        if not pictures:
            found.pop("token_type_ids", None)
        self.check_fits(found["input_ids"].shape[1], prompts[0])
        return {name: self._placed(value) for name, value in found.items()}

    def check_fits(self, tokens: int, prompt: Prompt) -> None:
        window = getattr(self.module.config.get_text_config(), "max_position_embeddings", tokens)
        if tokens > window:
            raise InputError(
                f"The prompt {show(prompt.context + prompt.text)} has {tokens:,} tokens, and {self.name} reads "
                f"{window:,}. Shorten it, or name a model with a longer window."
            )

    def generate(self, prompts: Sequence[Prompt], max_tokens: int) -> list[Reply]:
        with self.running():
            return self.continue_from(self.inputs(prompts), max_tokens)

    def continue_from(self, inputs: dict[str, Any], max_tokens: int) -> list[Reply]:
        ends = self.module.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id} - {None}
        written = self.module.generate(
            **inputs,
            max_new_tokens=max_tokens,
            do_sample=False,
            num_beams=1,
            eos_token_id=sorted(ends),
            pad_token_id=self.tokenizer.pad_token_id,
            synced_gpus=False,  # under a trainer's ZeRO-3, each step would wait for all other ranks
        )
        rows = written[:, inputs["input_ids"].shape[1] :].tolist()
        return [
            Reply(self.tokenizer.decode(row, skip_special_tokens=True).strip(), ends.isdisjoint(row)) for row in rows
        ]

    def _placed(self, value: Any) -> Any:
        if not hasattr(value, "is_floating_point"):
            return value
        return value.to(self.module.device, self.module.dtype if value.is_floating_point() else None)


def first_tokens(tokenizer: Any, replies: Sequence[str], name: str) -> list[list[int]]:
    """For each reply, the tokens that start it and no other, in any case and with or without a space."""
    found = [_starts(tokenizer, reply) for reply in replies]
    own = [sorted(each.difference(*(other for other in found if other is not each))) for each in found]
    if not all(own):
        raise InputError(
            f"The replies {show(list(replies))} do not start with different tokens of {name}. "
            "Name replies that start differently, such as letters."
        )
    return own


def _starts(tokenizer: Any, reply: str) -> set[int]:
    spellings = {space + each for space in ("", " ") for each in (reply, reply.lower(), reply.title(), reply.upper())}
    encoded = [tokenizer(each, add_special_tokens=False)["input_ids"] for each in spellings]
    encoded = [[token for token in each if tokenizer.decode([token]).strip()] for each in encoded]
    shortest = min(map(len, encoded))  # "YES" may start with "Y", as "You" does
    return {each[0] for each in encoded if each and len(each) == shortest}


def shrunk(prompt: Prompt) -> Any:
    assert prompt.picture
    picture = prompt.picture.open()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return picture


@functools.cache
def _config(files: ModelFiles) -> Any:
    import transformers

    try:
        return transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
    except Exception as error:
        raise_outside_cause(f"The chat model {files.name}", error)
        raise cannot_load(files, ROLE, error) from error


def sees_pictures(files: ModelFiles) -> bool:
    import transformers

    return type(_config(files)) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def check_sees_pictures(files: ModelFiles) -> None:
    if not sees_pictures(files):
        raise InputError(
            f"The model {files.name} reads only text, and cannot see a picture. "
            "Name a vision-language model, such as HuggingFaceTB/SmolVLM-500M-Instruct."
        )


def is_seq2seq(files: ModelFiles) -> bool:
    return getattr(_config(files), "is_encoder_decoder", False) and not sees_pictures(files)


def load_network(files: ModelFiles, device: str) -> Network:
    with loading:
        return _kept(files, device)


@functools.lru_cache(maxsize=2)
def _kept(files: ModelFiles, device: str) -> Network:
    processor = load_processor(files) if sees_pictures(files) else None
    is_large = sum(path.stat().st_size for path in files.folder.glob("*.safetensors")) > LARGE_BYTES
    auto_class = "AutoModelForImageTextToText" if processor else "AutoModelForCausalLM"
    module, tokenizer = load_weights(files, auto_class, ROLE, "auto")
    tokenizer = processor.tokenizer if processor else tokenizer
    if files.adapter:
        from capwap_eval._models.chat.adapters import merged

        module = merged(module if is_large else module.float(), files.adapter)  # half precision would round it away
    module = module.to(device)
    return Network(files.name, module if is_large else _in_fp32(module), tokenizer, processor)


def _in_fp32(module: Any) -> Any:
    """In this order, memory never holds more than the weights in fp32."""
    for weights in module.parameters():
        if weights.is_cpu and weights.dtype.itemsize < 4 and weights.numel():
            weights.data = off_the_heap(weights.data, weights.dtype)  # so that the file is no longer mapped
    if module.config.model_type in TESTED:
        speed_up(module, keep_weights=False)
    return module.float()


def load_processor(files: ModelFiles) -> Any:
    import transformers

    try:
        with quiet_transformers():
            processor = transformers.AutoProcessor.from_pretrained(files.folder, trust_remote_code=False)
    except Exception as error:
        raise_outside_cause(f"The chat model {files.name}", error)
        raise cannot_load(files, ROLE, error) from error
    processor.image_processor = load_image_processor(files)
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False  # SmolVLM's 17 tiles take a CPU half a minute
    return processor
