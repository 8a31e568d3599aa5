"""Load a question-answering model and its tokenizer with transformers."""

from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, warn
from capwap_eval._models.files import READER, ModelFiles
from capwap_eval._models.loading import load_weights
from capwap_eval._models.reader.bert import FAMILY
from capwap_eval._models.reader.windows import MAX_WINDOW, Tokenization


@dataclass
class Pretrained:
    model: Any
    tokenization: Tokenization
    pad_id: int


def load_pretrained(files: ModelFiles) -> Pretrained:
    model, tokenizer = load_weights(files, "AutoModelForQuestionAnswering", READER)
    if not tokenizer.is_fast:
        raise InputError(
            f"The tokenizer of {files.name} gives no character offsets. Use a model with a tokenizer.json."
        )
    config = model.config
    if config.model_type in FAMILY and getattr(config, "position_embedding_type", None) not in ("absolute", None):
        warn(
            f"The reader {files.name} was trained with {config.position_embedding_type} positions, which "
            "transformers 5 ignores, so its answers are not to be trusted. Use another reader."
        )
    # RoBERTa and its kin number their positions from one past the padding id.
    reserved = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1) + 1
    positions = getattr(config, "max_position_embeddings", -1)
    tokenization = Tokenization(
        tokenizer.backend_tokenizer.to_str(),
        tokenizer.model_max_length,
        "token_type_ids" in tokenizer.model_input_names,
    ).fitted(positions - reserved if positions > 0 else MAX_WINDOW, getattr(config, "type_vocab_size", 0))
    return Pretrained(model, tokenization, tokenizer.pad_token_id or 0)
