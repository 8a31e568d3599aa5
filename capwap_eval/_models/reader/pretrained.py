"""Load a question-answering model and its tokenizer with transformers."""

from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._models.files import READER, ModelFiles
from capwap_eval._models.loading import load_weights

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
    model, tokenizer = load_weights(files, "AutoModelForQuestionAnswering", READER)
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
    return Pretrained(model, tokenizer.backend_tokenizer.to_str(), window, tokenizer.pad_token_id or 0, uses_type_ids)
