"""The tokenizers that are built without transformers must make the same inputs as its own."""

import json

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer

from capwap_eval._models.reader.tokenizer import build_tokenizer
from capwap_eval._models.reader.windows import MAX_WINDOW, Windower
from tiny_models import VOCABULARY

TEXTS = [
    "A black Dog sleeps.",
    "the caf\u00e9 \u516c\u4ea4 \U0001f68c",
    "a </s> <mask> [SEP] <x> dog",
    "hotdogs  a\tcat",
]
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
MERGES = [("d", "o"), ("do", "g"), ("\u0120", "dog"), ("\u0120", "a")]
BYTES = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
MODELS = {
    "WordPiece": models.WordPiece({token: number for number, token in enumerate(VOCABULARY)}),
    "BPE": models.BPE({token: number for number, token in enumerate(BYTES)}, MERGES),
}


def write_tokenizer(folder, kind, model, whole, **settings):
    """As a tokenizer.json if `whole`, with steps that most classes replace; or else as the older vocabulary files."""
    (folder / "config.json").write_text(json.dumps({"model_type": kind}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    if not whole:
        MODELS[model].save(str(folder))
        return
    tokenizer = Tokenizer(MODELS[model])
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))


def built(folder):
    return build_tokenizer(folder, json.loads((folder / "config.json").read_text()))


def assert_same_as_transformers(folder):
    ours, theirs = built(folder), AutoTokenizer.from_pretrained(folder)
    windower, expected = ours.windower(), Windower(theirs.backend_tokenizer.to_str(), MAX_WINDOW)
    pairs = [("Where is the Dog?", text) for text in TEXTS]
    assert windower.windows(pairs) == expected.windows(pairs)
    assert windower.keeps_words_whole == expected.keeps_words_whole
    assert min(ours.window, MAX_WINDOW) == min(theirs.model_max_length, MAX_WINDOW)
    assert ours.uses_type_ids == ("token_type_ids" in theirs.model_input_names)
    return theirs


@pytest.mark.parametrize(
    ("kind", "model", "whole", "settings"),
    [
        ("bert", "WordPiece", False, {}),
        ("bert", "WordPiece", False, {"do_lower_case": False, "max_len": 128, "sep_token": "[MASK]"}),
        ("bert", "WordPiece", True, {"model_max_length": 99, "strip_accents": False, "tokenize_chinese_chars": False}),
        ("distilbert", "WordPiece", True, {"do_lower_case": False}),
        ("distilbert", "WordPiece", False, {"tokenizer_class": "DistilBertTokenizerFast"}),
        ("electra", "WordPiece", True, {"tokenizer_class": "ElectraTokenizer", "do_lower_case": False}),
        ("roberta", "BPE", False, {}),
        ("roberta", "BPE", True, {"add_prefix_space": True}),
        ("roberta", "BPE", False, {"trim_offsets": False, "model_input_names": ["input_ids", "token_type_ids"]}),
    ],
)
def test_as_published_and_as_saved_again_with_new_tokens(tmp_path, kind, model, whole, settings):
    write_tokenizer(tmp_path, kind, model, whole, **settings)
    theirs = assert_same_as_transformers(tmp_path)
    theirs.add_special_tokens({"extra_special_tokens": ["<x>"]})
    theirs.add_tokens(["tdog"])
    theirs.save_pretrained(tmp_path)
    assert_same_as_transformers(tmp_path)
    assert not built(tmp_path).windower().keeps_words_whole


def test_tokens_that_transformers_4_added(tmp_path):
    added = {len(VOCABULARY) + 1: {"content": "tdog"}, len(VOCABULARY): {"content": "<x>", "special": True}}
    write_tokenizer(tmp_path, "bert", "WordPiece", False, added_tokens_decoder=added)
    assert_same_as_transformers(tmp_path)


def test_what_cannot_be_built_in_the_same_way_is_refused(tmp_path):
    write_tokenizer(tmp_path, "bert", "WordPiece", True, tokenizer_class="MPNetTokenizer")
    with pytest.raises(ValueError, match="MPNetTokenizer"):
        built(tmp_path)
    write_tokenizer(tmp_path, "xlm-roberta", "WordPiece", True)
    with pytest.raises(ValueError, match="SentencePiece"):
        built(tmp_path)
    write_tokenizer(tmp_path, "bert", "WordPiece", True)
    (tmp_path / "added_tokens.json").write_text(json.dumps({"tdog": len(VOCABULARY)}))
    with pytest.raises(ValueError, match=r"added_tokens\.json"):
        built(tmp_path)
