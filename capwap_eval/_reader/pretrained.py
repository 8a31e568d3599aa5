"""Load a question-answering model and its tokenizer with transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from capwap_eval._errors import InputError, SetupError, describe
from capwap_eval._reader.model_files import ModelFiles

# Readers are trained on windows no longer than this, even where the architecture allows more.
MAX_WINDOW = 512


@dataclass
class Pretrained:
    model: Any
    tokenizer_json: str
    window: int
    pad_id: int
    uses_type_ids: bool


def load_pretrained(files: ModelFiles) -> Pretrained:
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    try:
        with _quiet_transformers():
            tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
            model, loading = AutoModelForQuestionAnswering.from_pretrained(
                files.folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except ImportError as error:
        raise SetupError(
            f"The reader {files.name} needs another package ({describe(error)}). Install it with pip."
        ) from error
    except Exception as error:  # transformers, safetensors and tokenizers each raise their own
        raise InputError(
            f"The reader {files.name} cannot be loaded from {files.folder} ({describe(error)}). "
            "Give an extractive question-answering model; if this is one, download or save it again."
        ) from error
    if loading["missing_keys"]:
        raise InputError(
            f"The reader {files.name} has no weights for {min(loading['missing_keys'])}, so it would answer at random. "
            "Give a model that was trained for extractive question answering."
        )
    if not tokenizer.is_fast:
        raise InputError(
            f"The tokenizer of {files.name} gives no character offsets. Use a model with a tokenizer.json."
        )
    # RoBERTa and its kin number their positions from one past the padding id.
    embeddings = getattr(model.base_model, "embeddings", None)
    reserved = getattr(embeddings, "padding_idx", -1) + 1
    positions = getattr(model.config, "max_position_embeddings", -1)
    window = min(MAX_WINDOW, tokenizer.model_max_length, positions - reserved if positions > 0 else MAX_WINDOW)
    # transformers 5 lists token types for some tokenizers whose models take none.
    uses_type_ids = "token_type_ids" in tokenizer.model_input_names and getattr(model.config, "type_vocab_size", 0) > 1
    return Pretrained(
        model.eval(), tokenizer.backend_tokenizer.to_str(), window, tokenizer.pad_token_id or 0, uses_type_ids
    )


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
