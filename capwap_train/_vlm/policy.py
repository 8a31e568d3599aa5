"""The model that is tuned: a pretrained network with LoRA's layers in it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from more_itertools import sliced
from peft import LoraConfig, get_peft_model

from capwap_eval._base.errors import InputError, describe
from capwap_eval._base.images import ImageSource
from capwap_eval._models.chat.local_network import ROLE, Network, load_processor
from capwap_eval._models.files import ModelFiles
from capwap_eval._models.loading import load_weights
from capwap_eval.toolkit import Prompt, progress, user_path
from capwap_train._loop.distributed import Distributed
from capwap_train._recipe.vlm_schema import VlmRecipe
from capwap_train._vlm.encodings import ARCHITECTURES, keep_encodings, keep_resizings

WRITING_BATCH = 32


class Policy:
    def __init__(self, recipe: VlmRecipe, files: ModelFiles, out: Path, dist: Distributed) -> None:
        self.settings, processor = recipe.policy, load_processor(files)
        dtype = "bfloat16" if dist.accelerator.mixed_precision == "bf16" else "float32"
        base, _ = load_weights(files, "AutoModelForImageTextToText", ROLE, dtype)
        self.network = Network(files.name, base.to(dist.device), processor.tokenizer, processor)
        is_local = user_path(recipe.policy.model).is_dir()
        config = LoraConfig(
            r=recipe.lora.rank,
            lora_alpha=recipe.lora.alpha,
            target_modules=recipe.lora.targets or _decoder_layers(base),
            revision=None if is_local else files.revision,
        )
        torch.manual_seed(recipe.seed)
        try:
            self.model = get_peft_model(base, config)
        except ValueError as error:
            raise InputError(f"lora.targets does not suit {files.name} ({describe(error)}). Name others.") from error
        config.base_model_name_or_path = str(files.folder.resolve()) if is_local else files.name
        if base.config.model_type in ARCHITECTURES:
            keep_resizings(processor.image_processor)
            keep_encodings(base, out / "encodings", files.revision)

    @property
    def weights(self) -> dict[str, Any]:
        return {name: each for name, each in self.model.named_parameters() if each.requires_grad}

    def prompt(self, picture: ImageSource) -> Prompt:
        return Prompt(self.settings.prompt, picture)

    def write(self, pictures: Sequence[ImageSource]) -> list[str]:
        """Greedily, as `capwap-bench caption` does."""
        was_training, written = self.model.training, []
        self.model.eval()
        with progress(len(pictures), "Captioning", "picture") as bar:
            for batch in sliced(pictures, WRITING_BATCH):
                written += self.network.generate(list(map(self.prompt, batch)), self.settings.max_tokens)
                bar.update(len(batch))
        self.model.train(was_training)
        return [each.text for each in written]


def _decoder_layers(network: Any) -> str:
    """As a pattern, since PEFT matches a list by the ends of names, which the image encoder's layers share."""
    decoder = network.get_decoder()
    path = next(name for name, each in network.named_modules() if each is decoder)
    linear = {name for name, each in decoder.named_modules() if isinstance(each, torch.nn.Linear)}
    ends = sorted({name.rpartition(".")[2] for name in linear} - {"lm_head"})
    return rf"{re.escape(path)}\.(.*\.)?({'|'.join(ends)})"
