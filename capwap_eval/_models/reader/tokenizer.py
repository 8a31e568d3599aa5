"""Build BERT's and RoBERTa's tokenizers as transformers 5 does, without transformers.

transformers takes little but the vocabulary from a tokenizer.json. The other steps come from the tokenizer's class and
from tokenizer_config.json, and they can differ from the file's.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

from capwap_eval._models.reader.windows import MAX_WINDOW, Tokenization

_CLASSES = {"roberta": "RobertaTokenizer", **dict.fromkeys(("bert", "distilbert", "electra"), "BertTokenizer")}
_ROLES = ("cls", "sep", "unk", "pad", "mask", "bos", "eos")


def build_tokenizer(folder: Path, config: Mapping[str, Any]) -> Tokenization:
    """Raises ValueError, or an error of the tokenizers library, for one that only transformers can build."""
    settings, saved = _read(folder / "tokenizer_config.json"), _read(folder / "tokenizer.json")
    if "added_tokens_decoder" not in settings:
        settings |= _read(folder / "special_tokens_map.json")
    named = settings.get("tokenizer_class") or config.get("tokenizer_class")
    kind = (named or _CLASSES.get(config["model_type"], "SentencePiece model")).removesuffix("Fast")
    if kind in ("BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"):
        special = _special_tokens(settings, "[CLS] [SEP] [UNK] [PAD] [MASK] [CLS] [SEP]")
        tokenizer = _word_piece(folder, saved, settings, special)
    elif kind == "RobertaTokenizer":
        special = _special_tokens(settings, "<s> </s> <unk> <pad> <mask> <s> </s>")
        tokenizer = _byte_level(folder, saved, settings, special)
    else:
        raise ValueError(f"its tokenizer is a {kind}")
    for token in _added_tokens(folder, saved, settings):
        flags = {flag: token[flag] for flag in ("single_word", "lstrip", "rstrip", "normalized") if flag in token}
        is_special = token.get("special") or token["content"] in special.values()
        tokenizer.add_tokens([AddedToken(token["content"], special=is_special, **flags)])
    inputs = settings.get("model_input_names")
    has_type_ids = "token_type_ids" in inputs if inputs else kind in ("BertTokenizer", "ElectraTokenizer")
    max_length = settings.get("model_max_length", settings.get("max_len")) or MAX_WINDOW
    return Tokenization(tokenizer.to_str(), max_length, has_type_ids)


def _word_piece(folder: Path, saved: Any, settings: Any, special: Mapping[str, str]) -> Any:
    vocabulary = saved["model"]["vocab"] if saved else models.WordPiece.read_file(str(folder / "vocab.txt"))
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=special["unk"]))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    last, first = ((special[role], vocabulary[special[role]]) for role in ("sep", "cls"))
    tokenizer.post_processor = processors.BertProcessing(last, first)
    return tokenizer


def _byte_level(folder: Path, saved: Any, settings: Any, special: Mapping[str, str]) -> Any:
    if saved:
        vocabulary, merges = saved["model"]["vocab"], saved["model"]["merges"]
        merges = [tuple(each.split(" ") if isinstance(each, str) else each) for each in merges]
    else:
        vocabulary, merges = models.BPE.read_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    tokenizer = Tokenizer(models.BPE(vocabulary, merges))
    prefix_space = settings.get("add_prefix_space", False)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=prefix_space)
    last, first = ((special[role], vocabulary[special[role]]) for role in ("sep", "cls"))
    tokenizer.post_processor = processors.RobertaProcessing(
        last, first, settings.get("trim_offsets", True), prefix_space
    )
    return tokenizer


def _special_tokens(settings: Any, defaults: str) -> dict[str, str]:
    """By role. A file gives a token as its text, or as a record with `content`."""
    tokens = {role: settings.get(f"{role}_token", usual) for role, usual in zip(_ROLES, defaults.split(), strict=True)}
    return {role: token["content"] if isinstance(token, dict) else token for role, token in tokens.items()}


def _added_tokens(folder: Path, saved: Any, settings: Any) -> list[Any]:
    """In the order of their ids."""
    if "added_tokens_decoder" in settings:
        tokens = {int(number): token for number, token in settings["added_tokens_decoder"].items()}
    else:
        tokens = {token["id"]: token for token in saved.get("added_tokens", [])}
        if not tokens.keys() >= set(_read(folder / "added_tokens.json").values()):
            raise ValueError("its tokenizer has tokens that only added_tokens.json lists")
    return [tokens[number] for number in sorted(tokens)]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
